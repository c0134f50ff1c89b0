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

struct ScanKernels {
  // The best cut of a cumulated histogram, if it scores above `to_beat`. On a tie, missing rows
  // go right, and then the lowest cut wins.
  Cut (*best_cut)(Histogram cumulated, const SplitRules& rules, double to_beat);

  template <Isa>
  static ScanKernels compiled();
};

}  // namespace sapwood
