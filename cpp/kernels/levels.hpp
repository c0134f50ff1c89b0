// The order in which a categorical column's levels are cut.
//
// Levels are put in order of gradient over Hessian, because the best subset is then a prefix
// (Fisher, 1958). With many levels the best subset fits noise, so beyond kFewLevels three things
// change. Rare levels stay together, and the others' ratios are shrunk towards the node's. The
// order is then needed only roughly, and comes from bucketing the ratios, with no sort. And the
// split competes with a discounted gain.
#pragma once

#include <cmath>

#include "kernels/scan.hpp"

namespace sapwood {

inline constexpr int64_t kFewLevels = 32;
inline constexpr int64_t kRareRows = 5;  // a level with fewer rows in the node is rare

// Integer totals over the levels present in a node.
struct LevelTotals {
  static constexpr double kRootScale = 0x1p20;

  Sums sums;
  int64_t levels = 0;
  int64_t common_rows = 0;  // in levels that are not rare
  int64_t roots = 0;        // the sum of sqrt(rows) over those levels, in fixed point

  SAPWOOD_INLINE static LevelTotals of(Sums level) {
    const int64_t common = level.rows < kRareRows ? 0 : level.rows;
    return {level, level.rows > 0, common,
            nearest_integer(sqrt(exact_double(common)) * kRootScale)};
  }
  SAPWOOD_INLINE LevelTotals operator+(const LevelTotals& other) const {
    return {sums + other.sums, levels + other.levels, common_rows + other.common_rows,
            roots + other.roots};
  }
  SAPWOOD_INLINE bool few() const { return levels <= kFewLevels; }
};

// The penalty on the gain of a split over many levels.
//
// L levels of pure noise gain about 2L/pi times the noise's variance, and lose as much again on new
// rows, so twice that is subtracted. But one outlier can inflate the variance, and a few strong
// levels can hide among many. So a split always keeps kFreeLevels / L of its gain, which for pure
// noise is about what a numeric column gains.
struct Discount {
  static constexpr double kFreeLevels = 8;

  double charge = 0;
  double least_share = 1;

  SAPWOOD_INLINE double applied_to(double score, double node_score) const {
    if (least_share >= 1) return score;
    return larger(score - charge, node_score + (score - node_score) * least_share);
  }
};

// What a column competes with for a symmetric tree's level, if its best cut has this gain.
SAPWOOD_INLINE double level_column_merit(double gain, Discount discount, SplitNoise split_noise) {
  gain = discount.applied_to(gain, 0);
  return split_noise && gain > 0 ? split_noise.merit(gain) : gain;
}

class LevelOrder {
 public:
  static constexpr size_t kBuckets = kMaxScanBins - 1;

  SAPWOOD_INLINE explicit LevelOrder(const LevelTotals& totals) {
    if (totals.few()) return;
    const Side node = side_of(totals.sums);
    prior_g_ = kPriorRows * node.g / node.rows;
    prior_h_ = kPriorRows * larger(node.h, 0.5) / node.rows;
    least_h_ = 0;
    least_rows_ = kRareRows;
    // The effective number of levels, (sum of sqrt(n))^2 / (sum of n), is lower for uneven levels.
    const double roots = exact_double(totals.roots) / LevelTotals::kRootScale;
    levels_ = roots * roots / larger(exact_double(totals.common_rows), 1.0);
  }

  SAPWOOD_INLINE double ratio(Sums level) const {
    const Side sums = level.rows < least_rows_ ? Side{0, 0, 0} : side_of(level);
    return (sums.g + prior_g_) / larger(sums.h + prior_h_, least_h_);
  }

  // With many levels, sets the range of their ratios. Each then has a bucket, numbered from 1.
  SAPWOOD_INLINE void span(double low, double high) {
    low_ = low;
    buckets_per_unit_ = high > low ? (kBuckets - 0.5) / (high - low) : 0;
  }
  SAPWOOD_INLINE BinId bucket(double ratio) const {
    return static_cast<BinId>(1 + static_cast<int>((ratio - low_) * buckets_per_unit_));
  }

  SAPWOOD_INLINE Discount discount(const SplitRules& rules) const {
    if (levels_ <= kFewLevels) return {};
    return {2 * kTwoOverPi * (levels_ - kFewLevels) * rules.gradient_variance,
            Discount::kFreeLevels / levels_};
  }

 private:
  // A ratio is shrunk as if its level had this many more rows, all typical of the node.
  static constexpr double kPriorRows = 50;
  static constexpr double kTwoOverPi = 0.6366197723675814;

  double prior_g_ = 0;
  double prior_h_ = 0;
  double least_h_ = 0.5;  // a Hessian may have rounded to zero
  int64_t least_rows_ = 0;
  double levels_ = 0;  // the effective number of levels that are not rare
  double low_ = 0;
  double buckets_per_unit_ = 0;
};

}  // namespace sapwood
