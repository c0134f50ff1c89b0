// The walkers that explain one row, on the CPU or the GPU.
//
// A `Row` gives the fraction of itself that passes an edge when the edge's column is known, when it
// is unknown, and as a hybrid row. Its `index` is its place in the job's sums. It also names the
// type `Points`, and `Slot<T>`, which is how a frame stores a T.
#pragma once

#include "base/maths.hpp"
#include "model/shap_arithmetic.hpp"

namespace sapwood {

// One row, which may be divided among branches.
template <class Row, bool kInteractions>
class SingleRowWalker {
  using Points = typename Row::Points;
  template <class T>
  using Slot = typename Row::template Slot<T>;

 public:
  struct alignas(64) Frame {
    Slot<ColumnState<Points>> state;
    Slot<Points> change;
    Slot<uint32_t> end, column, earlier;
    Slot<bool> is_last;
    Slot<Points> product, sum;
  };

  SAPWOOD_INLINE SingleRowWalker(const ShapWalk& job, const Row& row)
      : job_(job), rule_(Quadrature<Points>::of(*job.points)), row_(row) {
    root()->state = rule_.state(1, 1);
    root()->product = Points::flat(1);
    root()->sum = Points::flat(0);
  }

  SAPWOOD_INLINE Frame* root() const { return static_cast<Frame*>(job_.scratch); }

  SAPWOOD_INLINE bool enter(Frame* own, uint32_t edge) const {
    Points factor;
    if (!advance(*own, edge, factor)) return false;
    own->product = own[-1].product * factor;
    own->sum = Points::flat(0);
    return true;
  }

  SAPWOOD_INLINE void leave(Frame* own) const { credit(own, *own, own->sum); }

  SAPWOOD_INLINE void visit(Frame* own, LeafValue leaf) const {
    Points factor;
    LeafStep step;
    step.column = job_.edges[leaf.edge].column;
    if (advance(step, leaf.edge, factor))
      credit(own, step, own[-1].product * (factor * leaf.value));
  }

 private:
  struct LeafStep {
    ColumnState<Points> state;
    Points change;
    uint32_t column;
  };

  // A Step is a Frame or a LeafStep.
  template <class Step>
  SAPWOOD_INLINE bool advance(Step& step, uint32_t edge, Points& factor) const {
    const ColumnState<Points>& from = root()[job_.edges[edge].earlier].state;
    double a = from.a * row_.known(job_, edge);
    double b = from.b * row_.unknown(job_, edge);
    if (a + b == 0) return false;
    factor = rule_.factor(from, a, b);
    if (a * (1 - a) == 0) {
      b = a * b + (1 - a);  // 1 if a is 0, with no branch to mispredict
    } else {
      const double larger = a > b ? a : b;
      a /= larger;
      b /= larger;
    }
    const ColumnState<Points> state = rule_.state(a, b);
    step.state = state;
    step.change = rule_.change(from, state);
    return true;
  }

  template <class Step>
  SAPWOOD_INLINE void credit(Frame* own, const Step& step, const Points& sum) const {
    own[-1].sum = own[-1].sum + sum;
    const Points terms = sum * step.change;
    job_.singles[step.column * job_.stride + row_.index] += terms.sum();
    for (const Frame* other = root() + 1; kInteractions && other != own; ++other) {
      if (!other->is_last || other->column == step.column) continue;
      const ColumnState<Points>& state = other->state;
      job_.interactions[pair_index(step.column, other->column) * job_.stride + row_.index] +=
          (terms * state.g).sum();
    }
  }

  const ShapWalk job_;
  const Quadrature<Points> rule_;
  const Row row_;
};

// One row in a tree with joint columns. Any other column is treated as a joint pair whose second
// column has no effect.
template <class Row, bool kInteractions>
class JointRowWalker {
  using Points = typename Row::Points;
  template <class T>
  using Slot = typename Row::template Slot<T>;

 public:
  struct alignas(64) Frame {
    Slot<Points> inverse, g[2], joint_g;  // the last is for the interaction of the two
    Slot<Points> product, sum;
    Slot<double> shares[4];  // known: neither, the first, the second, both. The largest is 1
    Slot<uint32_t> end, column, partner, earlier;
    Slot<bool> is_last;
  };

  SAPWOOD_INLINE JointRowWalker(const ShapWalk& job, const Row& row)
      : job_(job), rule_(Quadrature<Points>::of(*job.points)), row_(row) {
    const Points zero = Points::flat(0), one = Points::flat(1);
    Frame& own = *root();
    own.inverse = one, own.product = one;
    own.g[0] = zero, own.g[1] = zero, own.joint_g = zero, own.sum = zero;
    for (auto& share : own.shares) share = 1.0;
  }

  SAPWOOD_INLINE Frame* root() const { return static_cast<Frame*>(job_.scratch); }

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
    const Points with_first = rule_.f(s[3], s[1]), without_first = rule_.f(s[2], s[0]);
    const Points f = rule_.at * with_first + rule_.rest * without_first;
    const Points inverse = reciprocal(f);
    own->inverse = inverse;
    own->g[0] = (with_first - without_first) * inverse;
    own->g[1] = rule_.f(s[3] - s[1], s[2] - s[0]) * inverse;
    if (kInteractions) own->joint_g = inverse * ((s[3] - s[1]) - (s[2] - s[0]));
    own->product = own[-1].product * (f * from.inverse * largest);
    own->sum = Points::flat(0);
    own->partner = job_.joint_tests[edge].partner;
    return true;
  }

  SAPWOOD_INLINE void leave(Frame* own) const {
    const Frame& from = root()[own->earlier];
    const Points weighted = own->sum * rule_.weight;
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
    s[0] = row_.unknown(job_, edge);
    s[3] = row_.known(job_, edge);
    s[1] = tests == JointTest::kFirst ? s[3] : s[0];
    s[2] = tests == JointTest::kSecond ? s[3] : s[0];
    if (tests != JointTest::kBoth || !row_.has_hybrids(job_)) return;
    s[1] = row_.hybrid(job_, edge, false);
    s[2] = row_.hybrid(job_, edge, true);
  }

  SAPWOOD_INLINE void credit(const Frame* own, uint32_t column, const Points& terms) const {
    job_.singles[column * job_.stride + row_.index] += terms.sum();
    for (const Frame* other = root() + 1; kInteractions && other != own; ++other) {
      if (!other->is_last || other->column == own->column) continue;
      credit_pair(column, other->column, terms * other->g[0]);
      if (other->partner != kNone) credit_pair(column, other->partner, terms * other->g[1]);
    }
  }

  SAPWOOD_INLINE void credit_pair(uint32_t i, uint32_t j, const Points& terms) const {
    job_.interactions[pair_index(i, j) * job_.stride + row_.index] += terms.sum();
  }

  const ShapWalk job_;
  const Quadrature<Points> rule_;
  const Row row_;
};

}  // namespace sapwood
