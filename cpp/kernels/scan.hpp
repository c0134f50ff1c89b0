// The best cut of one column's histogram.
#pragma once

#include "base/simd.hpp"
#include "kernels/cells.hpp"
#include "kernels/gain.hpp"

namespace sapwood {

inline constexpr size_t kMaxScanBins = 256;  // bins scored in one pass

// The `last_left` of a cut that only sets missing values apart, and so has no direction.
inline constexpr BinId kEveryBin = 65535;

// Bins 1 to `last_left` go left. Bin 0 holds the missing rows, and may go either way.
struct Cut {
  double score = 0;  // 0 if there is no cut
  BinId last_left = 0;
  bool missing_left = false;
};

SAPWOOD_INLINE Side side_of(Sums sums) {
  return {exact_double(sums.g), exact_double(sums.h), exact_double(sums.rows)};
}

// A cut with its gain and its children's sums. Under split noise its score is its merit.
struct AssessedCut : Cut {
  double gain = 0;
  bool saw_missing = false;  // if false, missing values will follow the heavier child
  Sums left = {};
  Sums right = {};
};

// `up_to` sums bins 0 to `cut.last_left`.
SAPWOOD_INLINE AssessedCut assess(Cut cut, Sums total, Sums missing, Sums up_to,
                                  const SplitRules& rules) {
  if (cut.last_left == 0) cut = {cut.score, kEveryBin, false}, up_to = total;
  const Sums left = cut.missing_left ? up_to : up_to - missing;
  const double gain = cut.score - node_score(side_of(total), rules);
  if (rules.split_noise) cut.score = rules.split_noise.merit(gain);
  return {cut, gain, missing.rows > 0, left, total - left};
}

// The cut of a symmetric tree's level at one of its nodes. Its score is 0 if the node skips it.
SAPWOOD_INLINE AssessedCut assess_at_node(const AssessedCut& level, Sums total, Sums missing,
                                          Sums up_to, const SplitRules& rules) {
  Cut cut = level;
  cut.score = cut_score(side_of(cut.missing_left ? up_to : up_to - missing), side_of(total), rules);
  if (!(cut.score > min_split_score(side_of(total), rules))) return {};
  AssessedCut assessed = assess(cut, total, missing, up_to, rules);
  assessed.saw_missing = level.saw_missing;
  return assessed;
}

// Under split noise, the merit of a cut that has this gain over a whole level.
SAPWOOD_INLINE double level_cut_merit(double gain, uint32_t bin, uint32_t missing_left,
                                      SplitNoise split_noise) {
  const double merit = split_noise.merit(gain, 2 * bin + missing_left);
  return gain > 0 ? merit : 0.0;
}

struct ScanKernels {
  // The best cut of a histogram of prefix sums, if it scores above `to_beat`. On a tie, missing
  // rows go right, and then the lowest cut wins.
  Cut (*best_cut)(Histogram cumulated, const SplitRules& rules, double to_beat);

  // The cut with the highest merit under split noise. Its score is without noise.
  Cut (*best_noisy_cut)(Histogram cumulated, const SplitRules& rules);

  // For symmetric trees: adds each cut's gain to gains[last_left], if it is enough for a split.
  void (*add_gains)(Histogram cumulated, const SplitRules& rules, bool missing_left, double* gains);

  // Replaces `best` with the first cut of the highest such gain (merit, under noise), if higher.
  void (*improve_by_gains)(Cut& best, const double* gains, size_t bins, bool missing_left,
                           SplitNoise split_noise);

  // Each bin of `sides` is one side of a cut of `total`. Returns the first from `first` on whose
  // unbounded score may reach `to_beat`, or else sides.bins.
  size_t (*next_promising)(Histogram sides, size_t first, Sums total, const SplitRules& rules,
                           double to_beat);

  template <Isa>
  static ScanKernels compiled();
};

}  // namespace sapwood
