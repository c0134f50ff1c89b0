// What one warp does with one column's histogram, in the split searches of both kinds of tree.
#pragma once

#include "histograms.cuh"
#include "kernels/levels.hpp"

namespace sapwood::cuda {

// The shared memory of a block that ranks a categorical column's levels. The block is one warp.
struct RankScratch {
  int64_t ranked[3 * kMaxScanBins];
  double few_ratios[kFewLevels];
  uint32_t few_bins[kFewLevels];
  uint32_t few_count;
};

// The highest score wins, and then the lowest order.
struct ScoredIndex {
  double score = 0;
  uint32_t order = kNone;
  uint32_t padding = 0;

  __device__ ScoredIndex best_with(const ScoredIndex& other) const {
    const bool loses = other.score > score || (other.score == score && other.order < order);
    return {loses ? other.score : score, loses ? other.order : order};
  }
};

__device__ inline ScoredIndex warp_argmax(ScoredIndex own) {
  return warp_reduce(own,
                     [](const ScoredIndex& a, const ScoredIndex& b) { return a.best_with(b); });
}

// Among equal cuts, missing rows go right, and then the lowest cut wins.
__device__ inline uint32_t order_of(uint32_t bin, bool missing_left) {
  return missing_left ? uint32_t{kMaxBins} + bin : bin;
}
__device__ inline Cut cut_at(uint32_t order) {
  return {0, static_cast<BinId>(order % kMaxBins), order >= kMaxBins};
}

// Each lane takes a run of bins. Every lane of the warp must call the constructor.
struct PrefixSums {
  Histogram histogram;
  uint32_t first, end;
  Sums before, total, missing;

  __device__ explicit PrefixSums(Histogram bins) : histogram(bins), missing(bins.at(kMissingBin)) {
    const auto length = static_cast<uint32_t>(ceil_div(bins.bins, kWarp));
    first = lane() * length, end = smaller(first + length, static_cast<uint32_t>(bins.bins));
    Sums own;
#pragma unroll 8
    for (uint32_t bin = first; bin < end; ++bin) own = own + bins.at(bin);
    const Sums through_own = warp_prefix_sum(own);
    before = through_own - own, total = from_lane(through_own, kWarp - 1);
  }

  // Calls visit(bin, the sum of the bins up to it) for this lane's run.
  template <class Visit>
  __device__ void for_each(const Visit& visit) const {
    Sums up_to = before;
    for (uint32_t bin = first; bin < end; ++bin) visit(bin, up_to = up_to + histogram.at(bin));
  }
};

// The ranks of the levels present in a node. Every lane of the warp must call the constructor.
class LevelRanks {
 public:
  __device__ explicit LevelRanks(Histogram histogram) : LevelRanks(histogram, add_up(histogram)) {}

  __device__ size_t count() const { return count_; }
  __device__ Discount discount(const SplitRules& rules) const { return order_.discount(rules); }

  // Calls visit(bin, sums, rank) for this lane's share of the levels.
  template <class Visit>
  __device__ void for_each(const Visit& visit) const {
    for_each_level(histogram_, [&](uint32_t bin, Sums sums) {
      const double ratio = order_.ratio(sums);
      visit(bin, sums, few_ ? place_among_few(ratio, bin) : order_.bucket(ratio));
    });
  }

 private:
  __device__ LevelRanks(Histogram histogram, LevelTotals all)
      : histogram_(histogram),
        order_(all),
        few_(all.few()),
        count_(few_ ? static_cast<size_t>(all.levels) : LevelOrder::kBuckets) {
    few_ ? list_ratios() : span_ratios();
  }

  template <class Visit>
  __device__ static void for_each_level(Histogram histogram, const Visit& visit) {
    for (uint32_t bin = 1 + lane(); bin < histogram.bins; bin += kWarp) {
      if (const Sums sums = histogram.at(bin); sums.rows > 0) visit(bin, sums);
    }
  }

  __device__ static LevelTotals add_up(Histogram histogram) {
    LevelTotals own;
    for_each_level(histogram, [&](uint32_t, Sums sums) { own = own + LevelTotals::of(sums); });
    return warp_sum(own);
  }

  __device__ void list_ratios() {
    RankScratch& scratch = *shared<RankScratch>();
    if (lane() == 0) scratch.few_count = 0;
    __syncthreads();
    for_each_level(histogram_, [&](uint32_t bin, Sums sums) {
      const uint32_t place = atomicAdd(&scratch.few_count, 1u);
      scratch.few_ratios[place] = order_.ratio(sums);
      scratch.few_bins[place] = bin;
    });
    __syncthreads();
  }

  __device__ void span_ratios() {
    double low = kInfinity, high = -kInfinity;
    for_each_level(histogram_, [&](uint32_t, Sums sums) {
      low = smaller(low, order_.ratio(sums));
      high = larger(high, order_.ratio(sums));
    });
    low = warp_reduce(low, [](double a, double b) { return smaller(a, b); });
    high = warp_reduce(high, [](double a, double b) { return larger(a, b); });
    order_.span(low, high);
  }

  __device__ static uint32_t place_among_few(double ratio, uint32_t bin) {
    const RankScratch& scratch = *shared<RankScratch>();
    uint32_t rank = 1;
    for (uint32_t i = 0; i < scratch.few_count; ++i) {
      const double other = scratch.few_ratios[i];
      rank += other < ratio || (other == ratio && scratch.few_bins[i] < bin);
    }
    return rank;
  }

  Histogram histogram_;
  LevelOrder order_;
  bool few_;
  size_t count_;
};

// An empty histogram in shared memory, for summing levels by rank.
__device__ inline Histogram cleared_ranks(size_t bins) {
  const Histogram ranked{shared<RankScratch>()->ranked, bins};
  for (uint32_t word = lane(); word < ranked.words(); word += kWarp) ranked.totals[word] = 0;
  __syncthreads();
  return ranked;
}

// `sides` is a bit set of the left bins and then one of the right, each of `words` words.
__device__ inline void add_to_side(uint32_t* sides, uint32_t words, uint32_t bin, bool left) {
  atomicOr(sides + (left ? 0 : words) + bin / 32, 1u << bin % 32);
}

}  // namespace sapwood::cuda
