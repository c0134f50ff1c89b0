// Ranks values among a few cuts, by comparing a vector of values with every cut.
#pragma once

#include "base/simd.hpp"
#include "base/types.hpp"

namespace sapwood {

struct CutCountKernels {
  size_t most_cuts;  // with more, a search is faster

  // As CutSearch::rank.
  void (*rank)(const double* cuts, size_t cut_count, const double* values, size_t count,
               uint8_t* ranks);

  template <Isa>
  static CutCountKernels compiled();
};

}  // namespace sapwood
