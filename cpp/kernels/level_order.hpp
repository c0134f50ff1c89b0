// The order of kernels/levels.hpp, for all the levels of a histogram at once. Bin 0 has no place.
#pragma once

#include "kernels/levels.hpp"

namespace sapwood {

struct LevelOrderKernels {
  LevelTotals (*add_up)(Histogram levels);

  // For many levels: writes the bucket of each that has rows, and 0 for the others. Returns the
  // bucket of the rare ones, or 0 if there is none. `ratios` is room for a value a bin.
  uint8_t (*put_in_buckets)(Histogram levels, LevelOrder order, double* ratios, uint8_t* ranks);

  // Adds each level that has a rank to that bin of `ranked`. Many may have `crowded_rank`.
  void (*add_by_rank)(Histogram levels, const uint8_t* ranks, uint8_t crowded_rank,
                      Histogram ranked);

  template <Isa>
  static LevelOrderKernels compiled();
};

}  // namespace sapwood
