#include "table/cut_search.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/maths.hpp"
#include "table/cut_count.hpp"

namespace sapwood {
namespace {

constexpr size_t kBucketsPerCut = 4, kRunValues = 256;

// One binary search waits on each load in turn, so several run side by side.
constexpr size_t kLanes = 8;

}  // namespace

// NaN falls in bucket 0.
inline int32_t CutSearch::bucket_of(double value) const {
  return static_cast<int32_t>(smaller(larger((value - low_) * scale_, 0.0), last_bucket_));
}

// The buckets omit the outermost cuts, since a long tail would crowd the rest into a few.
CutSearch::CutSearch(std::span<const double> cuts) : padded_(cuts.begin(), cuts.end()) {
  const size_t tail = cuts.size() / 128, buckets = kBucketsPerCut * cuts.size();
  const double range = cuts.empty() ? 0 : cuts[cuts.size() - 1 - tail] - cuts[tail];
  if (std::isnormal(range) && std::isnormal(double(buckets) / range))
    low_ = cuts[tail], scale_ = double(buckets) / range, last_bucket_ = double(buckets);

  cuts_before_.resize(static_cast<size_t>(last_bucket_) + 1);
  for (const double cut : cuts) ++cuts_before_[bucket_of(cut)];
  first_step_ = std::bit_floor(std::ranges::max(cuts_before_));
  for (uint16_t before = 0; uint16_t& count : cuts_before_)
    before = static_cast<uint16_t>(before + std::exchange(count, before));
  padded_.resize(cuts.size() + 2 * first_step_, kInfinity);
}

template <size_t Lanes, class Rank>
void CutSearch::rank_lanes(const double* values, const int32_t* buckets, Rank* ranks) const {
  size_t below[Lanes];
#pragma GCC unroll 8
  for (size_t lane = 0; lane < Lanes; ++lane) below[lane] = cuts_before_[buckets[lane]];
  for (size_t step = first_step_; step > 0; step /= 2) {
    const double* probes = padded_.data() + step - 1;
#pragma GCC unroll 8
    for (size_t lane = 0; lane < Lanes; ++lane)
      below[lane] += step & -static_cast<size_t>(probes[below[lane]] < values[lane]);
  }
#pragma GCC unroll 8
  for (size_t lane = 0; lane < Lanes; ++lane)
    ranks[lane] = static_cast<Rank>(below[lane] + (values[lane] == values[lane]));
}

template <class Rank>
void CutSearch::rank_all(std::span<const double> values, Rank* ranks) const {
  for (size_t first = 0; first < values.size(); first += kRunValues) {
    const double* own = &values[first];
    const size_t count = std::min(kRunValues, values.size() - first);
    int32_t buckets[kRunValues];
    for (size_t i = 0; i < count; ++i) buckets[i] = bucket_of(own[i]);
    size_t i = 0;
    for (; i + kLanes <= count; i += kLanes)
      rank_lanes<kLanes>(own + i, buckets + i, ranks + first + i);
    for (; i < count; ++i) rank_lanes<1>(own + i, buckets + i, ranks + first + i);
  }
}

void CutSearch::rank(std::span<const double> values, uint8_t* ranks) const {
  static const auto counting = kernels_for<CutCountKernels>(chosen_isa());
  const size_t cuts = padded_.size() - 2 * first_step_;
  if (cuts > counting.most_cuts) return rank_all(values, ranks);
  counting.rank(padded_.data(), cuts, values.data(), values.size(), ranks);
}

void CutSearch::rank(std::span<const double> values, uint16_t* ranks) const {
  rank_all(values, ranks);
}

}  // namespace sapwood
