// The order in which a categorical column's levels are cut.
//
// Levels are put in order of gradient over Hessian, because the best subset is then a prefix
// (Fisher, 1958). With many levels the best subset fits noise: L levels of pure noise gain about
// 2L/pi times the noise variance. So beyond kFewLevels the ratios are shrunk towards the node's,
// and a split competes with its gain less a charge for that. The order is then needed only roughly,
// and comes from bucketing the ratios, with no sort.
#pragma once

#include <cmath>

#include "kernels/scan.hpp"

namespace sapwood {

inline constexpr int64_t kFewLevels = 32;

// Integer totals over the levels that a node's rows have.
struct LevelTotals {
  static constexpr double kRootScale = 0x1p20;

  Sums sums;
  int64_t levels = 0;
  int64_t roots = 0;  // of the levels' row counts, in fixed point

  SAPWOOD_INLINE static LevelTotals of(Sums level) {
    return {level, level.rows > 0, nearest_integer(sqrt(exact_double(level.rows)) * kRootScale)};
  }
  SAPWOOD_INLINE LevelTotals operator+(const LevelTotals& other) const {
    return {sums + other.sums, levels + other.levels, roots + other.roots};
  }
  SAPWOOD_INLINE bool few() const { return levels <= kFewLevels; }
};

class LevelOrder {
 public:
  static constexpr size_t kBuckets = kMaxScanBins - 1;

  SAPWOOD_INLINE explicit LevelOrder(const LevelTotals& totals) {
    if (totals.few()) return;
    const Side node = side_of(totals.sums);
    prior_g_ = kPriorRows * node.g / node.rows;
    prior_h_ = kPriorRows * larger(node.h, 0.5) / node.rows;
    least_h_ = 0;
    // Uneven levels count as fewer: (sum of sqrt(n))^2 / (sum of n) of them.
    const double roots = exact_double(totals.roots) / LevelTotals::kRootScale;
    excess_levels_ = larger(roots * roots / node.rows - kFewLevels, 0.0);
  }

  SAPWOOD_INLINE double ratio(Sums level) const {
    const Side sums = side_of(level);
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

  // What a split gains by fitting noise, it loses again on new rows. So it is charged twice over.
  SAPWOOD_INLINE double handicap(const SplitRules& rules) const {
    return 2 * kTwoOverPi * excess_levels_ * rules.noise;
  }

 private:
  // A ratio is shrunk as if its level had this many more rows, all typical of the node.
  static constexpr double kPriorRows = 50;
  static constexpr double kTwoOverPi = 0.6366197723675814;

  double prior_g_ = 0;
  double prior_h_ = 0;
  double least_h_ = 0.5;  // a Hessian may have rounded to zero
  double excess_levels_ = 0;
  double low_ = 0;
  double buckets_per_unit_ = 0;
};

}  // namespace sapwood
