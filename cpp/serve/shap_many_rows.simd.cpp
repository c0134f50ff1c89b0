// TreeSHAP for a block of rows at once, with a vector across the rows.
#include "serve/shap_walk.hpp"

namespace sapwood {
namespace {

// Inlining `advance` makes a block of 4 rows up to 8% faster, but under the sanitizers its 32
// copies make this file take four times as long to compile.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SAPWOOD_ADVANCE_INLINE [[gnu::noinline]]
#else
#define SAPWOOD_ADVANCE_INLINE SAPWOOD_INLINE
#endif

// No row here is divided among branches. So a row either *follows* all of a column's edges on the
// path, and its a is 1, or it has *strayed* from one, and its a is 0. A frame holds the ColumnState
// of the rows that follow.
class ManyRowsPath {
 public:
  struct alignas(64) Frame {
    ColumnState<AtPoints> state;
    AtPoints change;
    uint32_t end, column, earlier;
    bool is_last;
    AtPoints straying_change;
    RowMask followed, follows;  // before the edge, and after it
    RowMask reaches;            // the rows whose product may not be 0
    bool has_sum;
  };

  Frame* root() const { return static_cast<Frame*>(job_.scratch); }

 protected:
  struct Factors {
    AtPoints follow, stray, strayed;

    SAPWOOD_INLINE Vector at(size_t q, LaneMask followed, LaneMask follows) const {
      return follows.pick(splat(follow[q]), followed.pick(splat(stray[q]), splat(strayed[q])));
    }
  };

  explicit ManyRowsPath(const ShapWalk& job)
      : job_(job), rule_(Quadrature<AtPoints>::of(*job.points)), strayed_(rule_.state(0, 1)) {
    root()->state = rule_.state(1, 1);
    root()->follows = root()->reaches = ~RowMask{0} >> (kShapRows - job.rows);
    root()->has_sum = false;
  }

  SAPWOOD_ADVANCE_INLINE bool advance(Frame* own, uint32_t edge, Factors& factors) const {
    const Frame& from = root()[job_.edges[edge].earlier];
    const double share = unknown_share(job_, edge), b = from.state.b * share;
    own->followed = from.follows;
    own->follows = from.follows & job_.known.whole[edge];
    own->reaches = own[-1].reaches &
                   (own->follows | (b > 0 ? own->followed : 0) | (share > 0 ? ~own->followed : 0));
    if (own->reaches == 0) return false;
    factors = {rule_.factor(from.state, 1, b), rule_.factor(from.state, 0, b),
               rule_.factor(strayed_, 0, share)};
    own->state = rule_.state(1, b);
    own->change = rule_.change(from.state, own->state);
    own->straying_change = rule_.change(from.state, strayed_);
    return true;
  }

  const ShapWalk job_;
  const Quadrature<AtPoints> rule_;
  const ColumnState<AtPoints> strayed_;
};

template <bool kInteractions, size_t kPoints>
class ManyRowsWalker : public ManyRowsPath {
 public:
  explicit ManyRowsWalker(const ShapWalk& job) : ManyRowsPath(job) {
    for (size_t i = 0; i < vectors() * kPoints; ++i) products(root())[i] = splat(1);
  }

  SAPWOOD_INLINE bool enter(Frame* own, uint32_t edge) const {
    Factors factors;
    if (!advance(own, edge, factors)) return false;
    own->has_sum = false;
    const Vector* __restrict above = products(own - 1);
    Vector* __restrict below = products(own);
    const RowMask before = own->followed, after = own->follows;
    for (size_t row = 0; row < job_.rows; row += kWidth, above += kPoints, below += kPoints) {
      const LaneMask followed(before, row), follows(after, row);
#pragma GCC unroll 8
      for (size_t q = 0; q < kPoints; ++q) below[q] = above[q] * factors.at(q, followed, follows);
    }
    return true;
  }

  SAPWOOD_INLINE void leave(Frame* own) const {
    if (!own->has_sum) return;
    const Vector* below = sums(own);
    credit(own, [&](size_t i, size_t, LaneMask, LaneMask) { return below[i]; });
  }

  SAPWOOD_INLINE void visit(Frame* own, LeafValue leaf) const {
    Factors factors;
    if (!advance(own, leaf.edge, factors)) return;
    factors = {factors.follow * leaf.value, factors.stray * leaf.value,
               factors.strayed * leaf.value};
    own->column = job_.edges[leaf.edge].column;
    const Vector* above = products(own - 1);
    credit(own, [&](size_t i, size_t q, LaneMask followed, LaneMask follows) {
      return above[i] * factors.at(q, followed, follows);
    });
  }

 private:
  size_t vectors() const { return ceil_div(job_.rows, kWidth); }

  // By vector of rows, and then by point.
  Vector* products(const Frame* frame) const {
    return reinterpret_cast<Vector*>(root() + job_.depth + 1) +
           (frame - root()) * 2 * kPoints * vectors();
  }
  Vector* sums(const Frame* frame) const { return products(frame) + kPoints * vectors(); }

  template <class Sum>
  SAPWOOD_INLINE void credit(Frame* own, const Sum& sum_at) const {
    Vector* const above = sums(own - 1);
    double* const singles = job_.singles + own->column * job_.stride;
    const AtPoints change = own->change, straying_change = own->straying_change;
    const RowMask before = own->followed, after = own->follows;
    const bool adds = own[-1].has_sum;
    own[-1].has_sum = true;
    for (size_t row = 0, i = 0; row < job_.rows; row += kWidth, i += kPoints) {
      const LaneMask followed(before, row), follows(after, row);
      Vector terms[kPoints];
#pragma GCC unroll 8
      for (size_t q = 0; q < kPoints; ++q) {
        const Vector sum = sum_at(i + q, q, followed, follows);
        above[i + q] = adds ? above[i + q] + sum : sum;
        terms[q] = sum * follows.pick(splat(change[q]), splat(straying_change[q]));
        if (kInteractions) terms[q] = followed.pick(terms[q], Vector{});
      }
      add_to(singles + row, followed.pick(sum_of<kPoints>(terms), Vector{}));
      if (kInteractions) credit_pairs(own, row, terms);
    }
  }

  SAPWOOD_INLINE void credit_pairs(const Frame* own, size_t row, const Vector* terms) const {
    const auto integral = [&](const AtPoints& g) {
      Vector both[kPoints];
#pragma GCC unroll 8
      for (size_t q = 0; q < kPoints; ++q) both[q] = terms[q] * g[q];
      return sum_of<kPoints>(both);
    };
    const Vector if_strayed = integral(strayed_.g);
    const uint32_t column = own->column;
    for (const Frame* other = root() + 1; other != own; ++other) {
      if (!other->is_last || other->column == column) continue;
      add_to(job_.interactions + pair_index(column, other->column) * job_.stride + row,
             LaneMask(other->follows, row).pick(integral(other->state.g), if_strayed));
    }
  }
};

template <bool kInteractions, size_t kPoints = QuadraturePoints::kMost>
void walk_rows(const ShapWalk& job) {
  if (job.points->count == kPoints) {
    walk_with<ManyRowsWalker<kInteractions, kPoints>>(job);
  } else if constexpr (kPoints > 1) {
    walk_rows<kInteractions, kPoints - 1>(job);
  }
}

void walk_any(const ShapWalk& job) {
  job.interactions ? walk_rows<true>(job) : walk_rows<false>(job);
}

}  // namespace

template <Isa>
ShapManyRowsKernel ShapManyRowsKernel::compiled() {
  return {walk_any};
}
template ShapManyRowsKernel ShapManyRowsKernel::compiled<kCompiledIsa>();

}  // namespace sapwood
