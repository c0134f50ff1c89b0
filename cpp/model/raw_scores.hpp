// Arithmetic on a row's raw scores, which the CPU and the GPU share.
#pragma once

#include "base/maths.hpp"
#include "model/model.hpp"

namespace sapwood {

// What a slope adds to a row's score.
SAPWOOD_INLINE double linear_term(double slope, double value) {
  constexpr double kLargest = 1e150;  // stands in for infinity, so that scores can be compared
  return value == value ? slope * clamped(value, -kLargest, kLargest) : 0;
}

// The margin in raw score between the top two classes. For several binary labels, the smallest of
// their margins.
template <class ScoreOf>
SAPWOOD_INLINE double class_margin(Link link, size_t outputs, const ScoreOf& score_of) {
  double first = -kInfinity, second = -kInfinity;
  const bool signs = link != Link::kSoftmax;
  for (size_t k = 0; k < outputs; ++k) {
    const double score = signs ? -magnitude(score_of(k)) : score_of(k);
    second = larger(second, smaller(first, score));
    first = larger(first, score);
  }
  return signs ? -first : first - second;
}

}  // namespace sapwood
