// The best cut of one column's histogram.
#pragma once

#include "base/simd.hpp"
#include "kernels/cells.hpp"
#include "kernels/gain.hpp"

namespace sapwood {

inline constexpr size_t kMaxScanBins = 256;

// Bins 1 to `last_left` go left. Bin 0 holds the missing rows, and may go either way.
struct Cut {
  double score = 0;  // 0 if there is no cut
  BinId last_left = 0;
  bool missing_left = false;
};

SAPWOOD_INLINE Side side_of(Sums sums) {
  return {exact_double(sums.g), exact_double(sums.h), exact_double(sums.rows)};
}

// A cut, and what it does to its node.
struct AssessedCut : Cut {
  double gain = 0;
  bool saw_missing = false;  // if not, `missing_left` is settled once the children are weighed
  int64_t left_rows = 0;
  int64_t right_rows = 0;
};

// `rows_up_to` counts bins 0 to `cut.last_left`.
SAPWOOD_INLINE AssessedCut assess(Cut cut, Sums total, int64_t missing_rows, int64_t rows_up_to,
                                  const SplitRules& rules) {
  const int64_t left_rows = rows_up_to - (cut.missing_left ? 0 : missing_rows);
  return {cut, cut.score - node_score(side_of(total), rules), missing_rows > 0, left_rows,
          total.rows - left_rows};
}

struct ScanKernels {
  // The best cut of a cumulated histogram, if it scores above `to_beat`. On a tie, missing rows
  // go right, and then the lowest cut wins.
  Cut (*best_cut)(Histogram cumulated, const SplitRules& rules, double to_beat);

  template <Isa>
  static ScanKernels compiled();
};

}  // namespace sapwood
