// Vector kernels that put a categorical histogram's levels in the order of kernels/levels.hpp. Bin
// 0, for missing values, gets no rank.
#pragma once

#include "kernels/levels.hpp"

namespace sapwood {

struct LevelOrderKernels {
  LevelTotals (*add_up)(Histogram levels);

  // For many levels: writes the bucket of each level that has rows, and 0 for the others. Returns
  // the bucket of the rare levels, or 0 if there are none. `ratios` is scratch, one value a bin.
  uint8_t (*put_in_buckets)(Histogram levels, LevelOrder order, double* ratios, uint8_t* ranks);

  // Adds each level that has a rank to that bin of `ranked`. `crowded_rank` is one that many levels
  // may share, or 0.
  void (*add_by_rank)(Histogram levels, const uint8_t* ranks, uint8_t crowded_rank,
                      Histogram ranked);

  template <Isa>
  static LevelOrderKernels compiled();
};

}  // namespace sapwood
