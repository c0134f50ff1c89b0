#include "serve/shap_kernels.hpp"

#include "base/intrinsics.hpp"
#include "base/maths.hpp"

namespace sapwood {
namespace {

#if defined(__AVX512F__)
constexpr size_t kWidth = 8;
#elif defined(__AVX2__)
constexpr size_t kWidth = 4;
#else
constexpr size_t kWidth = 2;
#endif
static_assert(kShapLanes % kWidth == 0 && Points::kMost == 8);

using Vector = double __attribute__((vector_size(8 * kWidth)));
// Clang lowers the alignment of a typedef, but not that of an alias.
typedef double Unaligned __attribute__((vector_size(8 * kWidth), aligned(8), may_alias));

SAPWOOD_INLINE Vector splat(double x) { return x - Vector{}; }
SAPWOOD_INLINE Vector load(const double* x) { return *reinterpret_cast<const Unaligned*>(x); }
SAPWOOD_INLINE void add_to(double* x, Vector y) { *reinterpret_cast<Unaligned*>(x) += y; }

// The rows of a mask that are in one vector.
struct Lanes {
#ifdef __AVX512F__
  __mmask8 set;

  SAPWOOD_INLINE Lanes(RowMask rows, size_t first) : set(static_cast<__mmask8>(rows >> first)) {}
  SAPWOOD_INLINE Vector pick(Vector yes, Vector no) const {
    return _mm512_mask_mov_pd(no, set, yes);
  }
#else
  using Words = int32_t __attribute__((vector_size(8 * kWidth)));
  Words set;

  SAPWOOD_INLINE Lanes(RowMask rows, size_t first) {
    Words bits = {};
    for (size_t i = 0; i < 2 * kWidth; ++i) bits[i] = 1 << i / 2;
    set = (bits & static_cast<int32_t>(rows >> first)) == bits;
  }
  SAPWOOD_INLINE Vector pick(Vector yes, Vector no) const {
#ifdef __AVX2__
    return _mm256_blendv_pd(no, yes, reinterpret_cast<__m256d>(set));
#else
    return reinterpret_cast<Vector>((reinterpret_cast<Words>(yes) & set) |
                                    (reinterpret_cast<Words>(no) & ~set));
#endif
  }
#endif
};

// The sum over points, in the one order that both kinds of walk keep.
template <size_t kCount, size_t kFirst = 0, size_t kStep = 1, class Terms>
SAPWOOD_INLINE auto sum_of(const Terms& terms) {
  if constexpr (kFirst + kStep >= kCount) {
    return terms[kFirst];
  } else {
    return sum_of<kCount, kFirst, 2 * kStep>(terms) +
           sum_of<kCount, kFirst + kStep, 2 * kStep>(terms);
  }
}

// A function of t, at each point.
struct Curve {
  static constexpr size_t kParts = Points::kMost / kWidth;
  Vector parts[kParts];

  template <class Part>
  SAPWOOD_INLINE static Curve of(const Part& part) {
    Curve curve;
#pragma GCC unroll 4
    for (size_t i = 0; i < kParts; ++i) curve.parts[i] = part(i);
    return curve;
  }
  SAPWOOD_INLINE static Curve flat(double x) {
    return of([&](size_t) { return splat(x); });
  }
  SAPWOOD_INLINE static Curve read(const double* x) {
    return of([&](size_t i) { return load(x + i * kWidth); });
  }

  SAPWOOD_INLINE double operator[](size_t q) const { return parts[q / kWidth][q % kWidth]; }

  SAPWOOD_INLINE double sum() const {
    const Vector x = sum_of<kParts>(parts);
#if defined(__AVX512F__)
    const __m256d four = _mm512_castpd512_pd256(x) + _mm512_extractf64x4_pd(x, 1);
#elif defined(__AVX2__)
    const __m256d four = x;
#endif
#ifdef __AVX2__
    const __m128d two = _mm256_castpd256_pd128(four) + _mm256_extractf128_pd(four, 1);
    return two[0] + two[1];
#else
    return x[0] + x[1];
#endif
  }
};

SAPWOOD_INLINE Curve operator+(const Curve& x, const Curve& y) {
  return Curve::of([&](size_t i) { return x.parts[i] + y.parts[i]; });
}
SAPWOOD_INLINE Curve operator-(const Curve& x, const Curve& y) {
  return Curve::of([&](size_t i) { return x.parts[i] - y.parts[i]; });
}
SAPWOOD_INLINE Curve operator*(const Curve& x, const Curve& y) {
  return Curve::of([&](size_t i) { return x.parts[i] * y.parts[i]; });
}
SAPWOOD_INLINE Curve operator*(const Curve& x, double y) { return x * Curve::flat(y); }

// Where a path stands with one column. The larger of a and b is 1.
struct Stake {
  Curve inverse;  // 1 / f
  Curve g;
  double a, b;
};

struct Quadrature {
  Curve at, rest, weight;

  explicit Quadrature(const Points& points)
      : at(Curve::read(points.at)),
        rest(Curve::read(points.rest)),
        weight(Curve::read(points.weight)) {}

  SAPWOOD_INLINE Curve f(double a, double b) const { return at * a + rest * b; }

  SAPWOOD_INLINE Stake stake(double a, double b) const {
    const Curve own = f(a, b), inverse = Curve::of([&](size_t i) { return 1 / own.parts[i]; });
    return {inverse, inverse * (a - b), a, b};
  }

  // What the product is multiplied by, as a column goes from `from` to these shares.
  SAPWOOD_INLINE Curve factor(const Stake& from, double a, double b) const {
    return f(a, b) * from.inverse;
  }
  SAPWOOD_INLINE Curve change(const Stake& from, const Stake& to) const {
    return (to.g - from.g) * weight;
  }
};

SAPWOOD_INLINE double share_of(const ShapWalk& job, Routes routes, size_t row, uint32_t edge) {
  if (routes.shared && (routes.shared[edge] >> row & 1)) return job.edges[edge].share;
  return static_cast<int>(routes.whole[edge] >> row & 1);
}

SAPWOOD_INLINE double unknown_share(const ShapWalk& job, uint32_t edge) {
  return job.unknown.whole ? share_of(job, job.unknown, job.background_row, edge)
                           : job.edges[edge].share;
}

// An edge of the path that a walk is on.
struct Step {
  Stake stake;
  Curve change;
  uint32_t end, column, earlier;
  bool is_last;  // of the path's edges with its column
};

// One row, which may be shared out, with the points side by side.
template <bool kPairs>
class OneRow {
 public:
  struct alignas(64) Frame : Step {
    Curve product, sum;
  };

  OneRow(const ShapWalk& job, size_t row) : job_(job), rule_(*job.points), row_(row) {
    root()->stake = rule_.stake(1, 1);
    root()->product = Curve::flat(1);
    root()->sum = Curve::flat(0);
  }

  Frame* root() const { return static_cast<Frame*>(job_.room); }

  // Returns whether anything passes the edge.
  SAPWOOD_INLINE bool enter(Frame* own, uint32_t edge) const {
    Curve factor;
    if (!advance(*own, edge, factor)) return false;
    own->product = own[-1].product * factor;
    own->sum = Curve::flat(0);
    return true;
  }

  SAPWOOD_INLINE void leave(Frame* own) const { credit(own, *own, own->sum); }

  SAPWOOD_INLINE void visit(Frame* own, LeafValue leaf) const {
    Curve factor;
    Step step;
    step.column = job_.edges[leaf.edge].column;
    if (advance(step, leaf.edge, factor))
      credit(own, step, own[-1].product * (factor * leaf.value));
  }

 private:
  SAPWOOD_INLINE bool advance(Step& step, uint32_t edge, Curve& factor) const {
    const Stake& from = root()[job_.edges[edge].earlier].stake;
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
    step.stake = rule_.stake(a, b);
    step.change = rule_.change(from, step.stake);
    return true;
  }

  SAPWOOD_INLINE void credit(Frame* own, const Step& step, const Curve& sum) const {
    own[-1].sum = own[-1].sum + sum;
    const Curve terms = sum * step.change;
    job_.singles[step.column * job_.stride + row_] += terms.sum();
    for (const Frame* other = root() + 1; kPairs && other != own; ++other) {
      if (!other->is_last || other->column == step.column) continue;
      job_.pairs[pair_index(step.column, other->column) * job_.stride + row_] +=
          (terms * other->stake.g).sum();
    }
  }

  const ShapWalk job_;
  const Quadrature rule_;
  const size_t row_;
};

// Rows side by side, none of them shared out. So a row either *follows* all of a column's edges on
// the path, and a is 1, or it has *strayed*, and a is 0. A frame's stake is that of the followers.
template <bool kPairs, size_t kPoints>
class ManyRows {
 public:
  struct alignas(64) Frame : Step {
    Curve straying_change;
    RowMask followed, follows;  // before the edge, and after it
    RowMask reaches;            // the rows whose product may not be 0
    bool has_sum;
  };

  explicit ManyRows(const ShapWalk& job)
      : job_(job), rule_(*job.points), strayed_(rule_.stake(0, 1)) {
    root()->stake = rule_.stake(1, 1);
    root()->follows = root()->reaches = ~RowMask{0} >> (kShapRows - job.rows);
    root()->has_sum = false;
    for (size_t i = 0; i < vectors() * kPoints; ++i) products(root())[i] = splat(1);
  }

  Frame* root() const { return static_cast<Frame*>(job_.room); }

  SAPWOOD_INLINE bool enter(Frame* own, uint32_t edge) const {
    Factors factors;
    if (!advance(own, edge, factors)) return false;
    own->has_sum = false;
    const Vector* __restrict above = products(own - 1);
    Vector* __restrict below = products(own);
    const RowMask before = own->followed, after = own->follows;
    for (size_t row = 0; row < job_.rows; row += kWidth, above += kPoints, below += kPoints) {
      const Lanes followed(before, row), follows(after, row);
#pragma GCC unroll 8
      for (size_t q = 0; q < kPoints; ++q) below[q] = above[q] * factors.at(q, followed, follows);
    }
    return true;
  }

  SAPWOOD_INLINE void leave(Frame* own) const {
    if (!own->has_sum) return;
    const Vector* below = sums(own);
    credit(own, [&](size_t i, size_t, Lanes, Lanes) { return below[i]; });
  }

  SAPWOOD_INLINE void visit(Frame* own, LeafValue leaf) const {
    Factors factors;
    if (!advance(own, leaf.edge, factors)) return;
    factors = {factors.follow * leaf.value, factors.stray * leaf.value,
               factors.strayed * leaf.value};
    own->column = job_.edges[leaf.edge].column;
    const Vector* above = products(own - 1);
    credit(own, [&](size_t i, size_t q, Lanes followed, Lanes follows) {
      return above[i] * factors.at(q, followed, follows);
    });
  }

 private:
  struct Factors {
    Curve follow, stray, strayed;

    SAPWOOD_INLINE Vector at(size_t q, Lanes followed, Lanes follows) const {
      return follows.pick(splat(follow[q]), followed.pick(splat(stray[q]), splat(strayed[q])));
    }
  };

  size_t vectors() const { return ceil_div(job_.rows, kWidth); }

  // By vector of rows, and then by point.
  Vector* products(const Frame* frame) const {
    return reinterpret_cast<Vector*>(root() + job_.depth + 1) +
           (frame - root()) * 2 * kPoints * vectors();
  }
  Vector* sums(const Frame* frame) const { return products(frame) + kPoints * vectors(); }

  SAPWOOD_INLINE bool advance(Frame* own, uint32_t edge, Factors& factors) const {
    const Frame& from = root()[job_.edges[edge].earlier];
    const double share = unknown_share(job_, edge), b = from.stake.b * share;
    own->followed = from.follows;
    own->follows = from.follows & job_.known.whole[edge];
    own->reaches = own[-1].reaches &
                   (own->follows | (b > 0 ? own->followed : 0) | (share > 0 ? ~own->followed : 0));
    if (own->reaches == 0) return false;
    factors = {rule_.factor(from.stake, 1, b), rule_.factor(from.stake, 0, b),
               rule_.factor(strayed_, 0, share)};
    own->stake = rule_.stake(1, b);
    own->change = rule_.change(from.stake, own->stake);
    own->straying_change = rule_.change(from.stake, strayed_);
    return true;
  }

  template <class Sum>
  SAPWOOD_INLINE void credit(Frame* own, const Sum& sum_at) const {
    own[-1].has_sum ? credit<true>(own, sum_at) : credit<false>(own, sum_at);
    own[-1].has_sum = true;
  }

  template <bool kAdds, class Sum>
  SAPWOOD_INLINE void credit(Frame* own, const Sum& sum_at) const {
    Vector* const above = sums(own - 1);
    double* const singles = job_.singles + own->column * job_.stride;
    const Curve change = own->change, straying_change = own->straying_change;
    const RowMask before = own->followed, after = own->follows;
    for (size_t row = 0, i = 0; row < job_.rows; row += kWidth, i += kPoints) {
      const Lanes followed(before, row), follows(after, row);
      Vector terms[kPoints];
#pragma GCC unroll 8
      for (size_t q = 0; q < kPoints; ++q) {
        const Vector sum = sum_at(i + q, q, followed, follows);
        above[i + q] = kAdds ? above[i + q] + sum : sum;
        terms[q] = sum * follows.pick(splat(change[q]), splat(straying_change[q]));
        if (kPairs) terms[q] = followed.pick(terms[q], Vector{});
      }
      add_to(singles + row, followed.pick(sum_of<kPoints>(terms), Vector{}));
      if (kPairs) credit_pairs(own, row, terms);
    }
  }

  SAPWOOD_INLINE void credit_pairs(const Frame* own, size_t row, const Vector* terms) const {
    const auto integral = [&](const Curve& g) {
      Vector both[kPoints];
#pragma GCC unroll 8
      for (size_t q = 0; q < kPoints; ++q) both[q] = terms[q] * g[q];
      return sum_of<kPoints>(both);
    };
    const Vector if_strayed = integral(strayed_.g);
    const uint32_t column = own->column;
    for (const Frame* other = root() + 1; other != own; ++other) {
      if (!other->is_last || other->column == column) continue;
      add_to(job_.pairs + pair_index(column, other->column) * job_.stride + row,
             Lanes(other->follows, row).pick(integral(other->stake.g), if_strayed));
    }
  }

  const ShapWalk job_;
  const Quadrature rule_;
  const Stake strayed_;
};

// One row in a tree with couples. A lone column is a couple whose second never matters.
template <bool kPairs>
class CoupledRow {
 public:
  struct alignas(64) Frame {
    Curve inverse, g[2], joint_g;  // the last is for the couple's own interaction
    Curve product, sum;
    double
        shares[4];  // with neither column known, the first, the second and both; the largest is 1
    uint32_t end, column, partner, earlier;
    bool is_last;
  };

  CoupledRow(const ShapWalk& job, size_t row) : job_(job), rule_(*job.points), row_(row) {
    const Curve zero = Curve::flat(0), one = Curve::flat(1);
    *root() = {one, {zero, zero}, zero, one, zero, {1, 1, 1, 1}, 0, 0, kNone, 0, false};
  }

  Frame* root() const { return static_cast<Frame*>(job_.room); }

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
    const Curve with_first = rule_.f(s[3], s[1]), without_first = rule_.f(s[2], s[0]);
    const Curve f = rule_.at * with_first + rule_.rest * without_first;
    own->inverse = Curve::of([&](size_t i) { return 1 / f.parts[i]; });
    own->g[0] = (with_first - without_first) * own->inverse;
    own->g[1] = rule_.f(s[3] - s[1], s[2] - s[0]) * own->inverse;
    if (kPairs) own->joint_g = own->inverse * ((s[3] - s[1]) - (s[2] - s[0]));
    own->product = own[-1].product * (f * from.inverse * largest);
    own->sum = Curve::flat(0);
    own->partner = job_.bonds[edge].partner;
    return true;
  }

  SAPWOOD_INLINE void leave(Frame* own) const {
    const Frame& from = root()[own->earlier];
    const Curve weighted = own->sum * rule_.weight;
    own[-1].sum = own[-1].sum + own->sum;
    credit(own, own->column, weighted * (own->g[0] - from.g[0]));
    if (own->partner == kNone) return;
    credit(own, own->partner, weighted * (own->g[1] - from.g[1]));
    if (kPairs) credit_pair(own->column, own->partner, weighted * (own->joint_g - from.joint_g));
  }

  SAPWOOD_INLINE void visit(Frame* own, LeafValue leaf) const {
    if (!enter(own, leaf.edge)) return;
    own->column = job_.edges[leaf.edge].column, own->earlier = job_.edges[leaf.edge].earlier;
    own->sum = own->product * leaf.value;
    leave(own);
  }

 private:
  SAPWOOD_INLINE void shares_at(uint32_t edge, double* s) const {
    const Bond::Tests tests = job_.bonds[edge].tests;
    s[0] = unknown_share(job_, edge);
    s[3] = share_of(job_, job_.known, row_, edge);
    s[1] = tests == Bond::kFirst ? s[3] : s[0];
    s[2] = tests == Bond::kSecond ? s[3] : s[0];
    if (tests != Bond::kBoth || !job_.crossed.first) return;
    s[1] = share_of(job_, {job_.crossed.first}, row_, edge);
    s[2] = share_of(job_, {job_.crossed.second}, row_, edge);
  }

  SAPWOOD_INLINE void credit(const Frame* own, uint32_t column, const Curve& terms) const {
    job_.singles[column * job_.stride + row_] += terms.sum();
    for (const Frame* other = root() + 1; kPairs && other != own; ++other) {
      if (!other->is_last || other->column == own->column) continue;
      credit_pair(column, other->column, terms * other->g[0]);
      if (other->partner != kNone) credit_pair(column, other->partner, terms * other->g[1]);
    }
  }

  SAPWOOD_INLINE void credit_pair(uint32_t i, uint32_t j, const Curve& terms) const {
    job_.pairs[pair_index(i, j) * job_.stride + row_] += terms.sum();
  }

  const ShapWalk job_;
  const Quadrature rule_;
  const size_t row_;
};

// Goes from each listed leaf to the next, so that it never enters a subtree with none.
template <class Walker, class... Which>
[[gnu::noinline]] void walk_with(const ShapWalk& job, Which... which) {
  static_assert(sizeof(typename Walker::Frame) <= kShapFrameBytes);
  const Walker walker(job, which...);
  const Edge* const edges = job.edges;
  auto *const root = walker.root(), *top = root;
  root->end = edges[0].end;
  uint32_t next = 1;
  for (const LeafValue *leaf = job.leaves, *const end = job.leaves_end;; ++leaf) {
    const uint32_t goal = leaf == end ? kNone : leaf->edge;
    for (; top->end <= goal && top != root; --top) {
      walker.leave(top);
      root[top->earlier].is_last = true;
      next = top->end;
    }
    if (leaf == end) return;
    while (next < goal) {
      const Edge& edge = edges[next];
      if (edge.end <= goal || !walker.enter(top + 1, next)) {
        next = edge.end;
        continue;
      }
      ++top, ++next;
      top->end = edge.end, top->column = edge.column, top->earlier = edge.earlier;
      top->is_last = true;
      root[edge.earlier].is_last = false;
    }
    if (next == goal) walker.visit(top + 1, *leaf), ++next;
  }
}

template <bool kPairs, size_t kPoints = Points::kMost>
void walk(const ShapWalk& job) {
  if (job.bonds) {
    for (size_t row = 0; row < job.rows; ++row) walk_with<CoupledRow<kPairs>>(job, row);
  } else if (job.rows < kLeastShapRows || job.known.shared) {
    for (size_t row = 0; row < job.rows; ++row) walk_with<OneRow<kPairs>>(job, row);
  } else if (job.points->count == kPoints) {
    walk_with<ManyRows<kPairs, kPoints>>(job);
  } else if constexpr (kPoints > 1) {
    walk<kPairs, kPoints - 1>(job);
  }
}

void walk_any(const ShapWalk& job) { job.pairs ? walk<true>(job) : walk<false>(job); }

// The rows above a threshold, with or without those that are missing.
SAPWOOD_INLINE RowMask rows_above(const double* values, size_t rows, double threshold,
                                  bool missing) {
  RowMask above = 0, below = 0;
  size_t row = 0;
#ifdef __AVX2__
  for (; rows >= kLeastShapRows && row < rows; row += kWidth) {
    const Vector some = load(values + row), cut = splat(threshold);
#ifdef __AVX512F__
    above |= RowMask{_mm512_cmp_pd_mask(some, cut, _CMP_GT_OQ)} << row;
    below |= RowMask{_mm512_cmp_pd_mask(some, cut, _CMP_LE_OQ)} << row;
#else
    above |= RowMask(_mm256_movemask_pd(_mm256_cmp_pd(some, cut, _CMP_GT_OQ))) << row;
    below |= RowMask(_mm256_movemask_pd(_mm256_cmp_pd(some, cut, _CMP_LE_OQ))) << row;
#endif
  }
#endif
  for (; row < rows; ++row) {
    above |= RowMask{values[row] > threshold} << row;
    below |= RowMask{values[row] <= threshold} << row;
  }
  return above | (~below & -RowMask{missing});
}

SAPWOOD_INLINE RowMask rows_within(const LevelId* levels, size_t rows, const PlainSplit& split) {
  RowMask members = 0;
  for (size_t row = rows; row-- > 0;) {
    const uint32_t word = levels[row] / 32, listed = word < split.words;
    members = 2 * members + (split.subset[word & -listed] >> levels[row] % 32 & listed);
  }
  return members;
}

void route(const PlainSplit* splits, size_t count, const Edge* edges, ShapColumns block,
           RowMask* whole) {
  for (const PlainSplit* split = splits; split != splits + count; ++split) {
    const Edge& left = edges[split->left];
    const size_t first = split->input * block.stride;
    RowMask right;
    if (split->words == 0) {
      right =
          rows_above(block.values + first, block.rows, split->threshold, split->unplaced_go_right);
    } else {
      const RowMask members = rows_within(block.levels + first, block.rows, *split);
      right = (members & -RowMask{split->members_go_right}) |
              (~members & -RowMask{split->unplaced_go_right});
    }
    whole[split->left] = ~right;
    whole[left.end] = right;
  }
}

}  // namespace

template <Isa>
ShapKernels ShapKernels::compiled() {
  return {sapwood::route, walk_any};
}
template ShapKernels ShapKernels::compiled<kCompiledIsa>();

}  // namespace sapwood
