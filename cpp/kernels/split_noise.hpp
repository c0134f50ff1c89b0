// Random noise in split scores, which decorrelates the trees of a model.
//
// A candidate's *merit* is the square root of its gain, plus noise. A column's cuts compete first.
// Then the columns compete, each with the true gain of its best cut and a fresh draw, so having
// many cuts gives a column no advantage. Noise decides which split is made, never whether one is.
#pragma once

#include <cmath>

#include "base/maths.hpp"
#include "base/random.hpp"

namespace sapwood {

struct SplitNoise {
  static constexpr double kDeviationsInRange = 4.898979485566356;  // of a triangular distribution

  double range = 0;  // the noise lies between 0 and this
  RandomKey key = {};

  SAPWOOD_INLINE explicit operator bool() const { return range > 0; }

  // An independent stream, for one node of a tree or one column of a node.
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

// A lower bound on the score that a candidate needs to reach `merit`, given this much noise.
SAPWOOD_INLINE double score_needed(double merit, double noise, double node_score) {
  const double root = larger(merit * (1 - 0x1p-40) - noise, 0.0);
  return (node_score + root * root) * (1 - 0x1p-40);
}

}  // namespace sapwood
