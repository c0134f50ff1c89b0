// Random noise in the choice of a split, which makes the trees of a model differ.
//
// A candidate's *merit* is the square root of its gain, plus noise. A column's cuts compete first,
// and then the columns, each with the true gain of its winner and a fresh draw. So a column gains
// nothing from having many cuts. The noise decides which split is made, and never whether one is.
#pragma once

#include <cmath>

#include "base/maths.hpp"
#include "base/random.hpp"

namespace sapwood {

struct SplitNoise {
  static constexpr double kDeviationsInRange = 4.898979485566356;  // of a triangular distribution

  double range = 0;  // of the noise, which starts at 0
  RandomKey key = {};

  SAPWOOD_INLINE explicit operator bool() const { return range > 0; }

  // Draws of its own for a node of a tree, or a column of a node.
  SAPWOOD_INLINE SplitNoise of(uint64_t part) const {
    return {range, {mix(key.state + mix(part + 1))}};
  }

  // Cuts that divide the rows alike must pass the same `index`.
  SAPWOOD_INLINE double merit(double gain, uint32_t index = kNone) const {
    return sqrt(larger(gain, 0.0)) + draw(index);
  }

  SAPWOOD_INLINE double draw(uint32_t index = kNone) const {
    const uint32_t bits = key.draw(index);
    return range * 0x1p-17 * static_cast<int32_t>((bits >> 16) + (bits & 0xffff) + 1);
  }
};

// A little less than any score whose merit, with this much noise, could equal `merit`.
SAPWOOD_INLINE double score_needed(double merit, double noise, double node_score) {
  const double root = larger(merit * (1 - 0x1p-40) - noise, 0.0);
  return (node_score + root * root) * (1 - 0x1p-40);
}

}  // namespace sapwood
