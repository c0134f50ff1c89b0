#include "classic/cart_direct_kernels.hpp"

#include "base/maths.hpp"

namespace sapwood::cart {
namespace {

constexpr size_t kLanes = kCompiledIsa == Isa::kAvx512 ? 8 : kCompiledIsa == Isa::kAvx2 ? 4 : 2;

using Reals = double __attribute__((vector_size(8 * kLanes)));
using Integers = int64_t __attribute__((vector_size(8 * kLanes)));

// Reads the ranks of kLanes columns from a RankWord.
class Lanes {
 public:
  SAPWOOD_INLINE explicit Lanes(size_t first_column) {
    for (size_t lane = 0; lane < kLanes; ++lane) shifts_[lane] = 8 * (first_column + lane);
  }

  SAPWOOD_INLINE Integers operator()(RankWord word) const {
    return Integers((Words{} + word) >> shifts_ & 255);
  }

 private:
  using Words = uint64_t __attribute__((vector_size(8 * kLanes)));
  Words shifts_ = {};
};

// The gain of sending the cases whose rank_of(case) is at most `cuts` left. The formula is that of
// cart_histogram_splitter.hpp.
template <bool ByClass, class RankOf>
SAPWOOD_INLINE Reals gains_at(const DirectNode& node, const RankOf& rank_of, Integers cuts) {
  Reals left = {}, gap = {}, squares = {}, of_slot[ByClass ? kMaxDirectClasses : 1];
  Integers rows = {};
  for (size_t slot = 0; ByClass && slot < node.slots; ++slot) of_slot[slot] = Reals{};
  for (size_t i = 0; i < node.count; ++i) {
    const DirectCase& own = node.cases[i];
    const auto goes_left = rank_of(i) <= cuts;
    rows = goes_left ? rows + 1 : rows;
    left = goes_left ? left + own.weight : left;
    if constexpr (ByClass) {
      of_slot[own.slot] += goes_left ? Reals{} + own.weight : Reals{};
    } else {
      gap = goes_left ? gap + own.gap : gap;
    }
  }
  for (size_t slot = 0; ByClass && slot < node.slots; ++slot) {
    gap = of_slot[slot] - node.shares[slot] * left;
    squares += gap * gap;
  }
  if (!ByClass) squares = node.gap_scale * gap * gap;

  const Reals right = node.weight - left, none = Reals{} - kInfinity;
  const Integers other_rows = static_cast<int64_t>(node.count) - rows;
  const Reals gains = squares / (left * right) * node.weight;
  const Reals if_heavy = (left < right ? left : right) >= node.leaf_weight ? gains : none;
  return (rows < other_rows ? rows : other_rows) >= static_cast<int64_t>(node.leaf_rows) ? if_heavy
                                                                                         : none;
}

template <bool ByClass>
void assess_as(const DirectNode& node, const RankWord* ranks, size_t columns, DirectCuts& cuts) {
  RankWord low;
  __builtin_memcpy(&low, cuts.low, sizeof low);
  for (size_t first = 0; first < columns; first += kLanes) {
    const Lanes lanes(first);
    const Reals gains =
        gains_at<ByClass>(node, [&](size_t i) { return lanes(ranks[i]); }, lanes(low));
    __builtin_memcpy(cuts.gains + first, &gains, sizeof gains);
  }
}

void find_best(const DirectNode& node, const RankWord* words, size_t columns, DirectCuts& cuts) {
  for (size_t first = 0; first < columns; first += kLanes) {
    const Lanes lanes(first);
    Integers ranks[kMaxCasesForAllCuts];
    Reals gains[kMaxCasesForAllCuts], top = Reals{} - kInfinity;
    for (size_t i = 0; i < node.count; ++i) ranks[i] = lanes(words[i]);
    for (size_t i = 0; i < node.count; ++i) {
      gains[i] = gains_at<false>(node, [&](size_t j) { return ranks[j]; }, ranks[i]);
      top = gains[i] > top ? gains[i] : top;
    }

    const Integers none = Integers{} + 256;
    const Reals least = top - node.tolerance;
    Integers low = none, high = none;
    for (size_t i = 0; i < node.count; ++i) {
      const Integers tied = gains[i] >= least ? ranks[i] : none;
      top = tied < low ? gains[i] : top;
      low = tied < low ? tied : low;
    }
    for (size_t i = 0; i < node.count; ++i) {
      const Integers above = ranks[i] > low ? ranks[i] : none;
      high = above < high ? above : high;
    }
    using Bytes = uint8_t __attribute__((vector_size(kLanes)));
    const Bytes lows = __builtin_convertvector(low, Bytes),
                highs = __builtin_convertvector(high, Bytes);
    __builtin_memcpy(cuts.gains + first, &top, sizeof top);
    __builtin_memcpy(cuts.low + first, &lows, kLanes);
    __builtin_memcpy(cuts.high + first, &highs, kLanes);
  }
}

void assess(const DirectNode& node, const RankWord* ranks, size_t columns, DirectCuts& cuts) {
  (node.shares ? assess_as<true> : assess_as<false>)(node, ranks, columns, cuts);
}

}  // namespace

template <Isa>
DirectKernels DirectKernels::compiled() {
  return {cart::assess, cart::find_best};
}
template DirectKernels DirectKernels::compiled<kCompiledIsa>();

}  // namespace sapwood::cart
