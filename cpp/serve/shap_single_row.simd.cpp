// TreeSHAP one row at a time, with a vector across the quadrature points.
#include "base/maths.hpp"
#include "serve/shap_walk.hpp"

namespace sapwood {
namespace {

// One row, which may be divided among branches.
template <bool kInteractions>
class SingleRowWalker {
 public:
  struct alignas(64) Frame : Step {
    AtPoints product, sum;
  };

  SingleRowWalker(const ShapWalk& job, size_t row) : job_(job), rule_(*job.points), row_(row) {
    root()->state = rule_.state(1, 1);
    root()->product = AtPoints::flat(1);
    root()->sum = AtPoints::flat(0);
  }

  Frame* root() const { return static_cast<Frame*>(job_.scratch); }

  SAPWOOD_INLINE bool enter(Frame* own, uint32_t edge) const {
    AtPoints factor;
    if (!advance(*own, edge, factor)) return false;
    own->product = own[-1].product * factor;
    own->sum = AtPoints::flat(0);
    return true;
  }

  SAPWOOD_INLINE void leave(Frame* own) const { credit(own, *own, own->sum); }

  SAPWOOD_INLINE void visit(Frame* own, LeafValue leaf) const {
    AtPoints factor;
    Step step;
    step.column = job_.edges[leaf.edge].column;
    if (advance(step, leaf.edge, factor))
      credit(own, step, own[-1].product * (factor * leaf.value));
  }

 private:
  SAPWOOD_INLINE bool advance(Step& step, uint32_t edge, AtPoints& factor) const {
    const ColumnState& from = root()[job_.edges[edge].earlier].state;
    double a = from.a * share_of(job_, job_.known, row_, edge);
    double b = from.b * unknown_share(job_, edge);
    if (a + b == 0) return false;
    factor = rule_.factor(from, a, b);
    if (a * (1 - a) == 0) {
      b = a * b + (1 - a);  // 1 if a is 0, with no branch to mispredict
    } else {
      const double larger = a > b ? a : b;
      a /= larger;
      b /= larger;
    }
    step.state = rule_.state(a, b);
    step.change = rule_.change(from, step.state);
    return true;
  }

  SAPWOOD_INLINE void credit(Frame* own, const Step& step, const AtPoints& sum) const {
    own[-1].sum = own[-1].sum + sum;
    const AtPoints terms = sum * step.change;
    job_.singles[step.column * job_.stride + row_] += terms.sum();
    for (const Frame* other = root() + 1; kInteractions && other != own; ++other) {
      if (!other->is_last || other->column == step.column) continue;
      job_.interactions[pair_index(step.column, other->column) * job_.stride + row_] +=
          (terms * other->state.g).sum();
    }
  }

  const ShapWalk job_;
  const Quadrature rule_;
  const size_t row_;
};

// One row in a tree with joint columns. Any other column is treated as a joint pair whose second
// column has no effect.
template <bool kInteractions>
class JointRowWalker {
 public:
  struct alignas(64) Frame {
    AtPoints inverse, g[2], joint_g;  // the last is for the interaction of the two
    AtPoints product, sum;
    double shares[4];  // known: neither, the first, the second, both. The largest is 1
    uint32_t end, column, partner, earlier;
    bool is_last;
  };

  JointRowWalker(const ShapWalk& job, size_t row) : job_(job), rule_(*job.points), row_(row) {
    const AtPoints zero = AtPoints::flat(0), one = AtPoints::flat(1);
    *root() = {one, {zero, zero}, zero, one, zero, {1, 1, 1, 1}, 0, 0, kNone, 0, false};
  }

  Frame* root() const { return static_cast<Frame*>(job_.scratch); }

  SAPWOOD_INLINE bool enter(Frame* own, uint32_t edge) const {
    const Frame& from = root()[job_.edges[edge].earlier];
    double s[4], largest = 0;
    shares_at(edge, s);
    for (size_t i = 0; i < 4; ++i) largest = larger(largest, s[i] *= from.shares[i]);
    if (largest == 0) return false;
    if (largest != 1) {
      for (double& share : s) share /= largest;
    }
    for (size_t i = 0; i < 4; ++i) own->shares[i] = s[i];
    const AtPoints with_first = rule_.f(s[3], s[1]), without_first = rule_.f(s[2], s[0]);
    const AtPoints f = rule_.at * with_first + rule_.rest * without_first;
    own->inverse = AtPoints::of([&](size_t i) { return 1 / f.parts[i]; });
    own->g[0] = (with_first - without_first) * own->inverse;
    own->g[1] = rule_.f(s[3] - s[1], s[2] - s[0]) * own->inverse;
    if (kInteractions) own->joint_g = own->inverse * ((s[3] - s[1]) - (s[2] - s[0]));
    own->product = own[-1].product * (f * from.inverse * largest);
    own->sum = AtPoints::flat(0);
    own->partner = job_.joint_tests[edge].partner;
    return true;
  }

  SAPWOOD_INLINE void leave(Frame* own) const {
    const Frame& from = root()[own->earlier];
    const AtPoints weighted = own->sum * rule_.weight;
    own[-1].sum = own[-1].sum + own->sum;
    credit(own, own->column, weighted * (own->g[0] - from.g[0]));
    if (own->partner == kNone) return;
    credit(own, own->partner, weighted * (own->g[1] - from.g[1]));
    if (kInteractions)
      credit_pair(own->column, own->partner, weighted * (own->joint_g - from.joint_g));
  }

  SAPWOOD_INLINE void visit(Frame* own, LeafValue leaf) const {
    if (!enter(own, leaf.edge)) return;
    own->column = job_.edges[leaf.edge].column, own->earlier = job_.edges[leaf.edge].earlier;
    own->sum = own->product * leaf.value;
    leave(own);
  }

 private:
  SAPWOOD_INLINE void shares_at(uint32_t edge, double* s) const {
    const JointTest::Tests tests = job_.joint_tests[edge].tests;
    s[0] = unknown_share(job_, edge);
    s[3] = share_of(job_, job_.known, row_, edge);
    s[1] = tests == JointTest::kFirst ? s[3] : s[0];
    s[2] = tests == JointTest::kSecond ? s[3] : s[0];
    if (tests != JointTest::kBoth || !job_.hybrid.first) return;
    s[1] = share_of(job_, {job_.hybrid.first}, row_, edge);
    s[2] = share_of(job_, {job_.hybrid.second}, row_, edge);
  }

  SAPWOOD_INLINE void credit(const Frame* own, uint32_t column, const AtPoints& terms) const {
    job_.singles[column * job_.stride + row_] += terms.sum();
    for (const Frame* other = root() + 1; kInteractions && other != own; ++other) {
      if (!other->is_last || other->column == own->column) continue;
      credit_pair(column, other->column, terms * other->g[0]);
      if (other->partner != kNone) credit_pair(column, other->partner, terms * other->g[1]);
    }
  }

  SAPWOOD_INLINE void credit_pair(uint32_t i, uint32_t j, const AtPoints& terms) const {
    job_.interactions[pair_index(i, j) * job_.stride + row_] += terms.sum();
  }

  const ShapWalk job_;
  const Quadrature rule_;
  const size_t row_;
};

template <bool kInteractions>
void walk_each_row(const ShapWalk& job) {
  const auto walk_row = job.joint_tests ? walk_with<JointRowWalker<kInteractions>, size_t>
                                        : walk_with<SingleRowWalker<kInteractions>, size_t>;
  for (size_t row = 0; row < job.rows; ++row) walk_row(job, row);
}

void walk_any(const ShapWalk& job) {
  job.interactions ? walk_each_row<true>(job) : walk_each_row<false>(job);
}

}  // namespace

template <Isa>
ShapSingleRowKernel ShapSingleRowKernel::compiled() {
  return {walk_any};
}
template ShapSingleRowKernel ShapSingleRowKernel::compiled<kCompiledIsa>();

}  // namespace sapwood
