// One row's gradient and Hessian under log loss: logistic for two classes, and softmax for more.
#pragma once

#include "kernels/cells.hpp"

namespace sapwood {

// Rounds to 21 bits, so that an integer weight up to 8 multiplies the result exactly, and so gives
// the same sums as repeating the row.
SAPWOOD_INLINE Gradient round_to_21_bits(float g, float h) {
  return {bits_as<float>((bits_as<uint32_t>(g) + 4) & ~7u),
          bits_as<float>((bits_as<uint32_t>(h) + 4) & ~7u)};
}

// Working from the margin of the true label avoids cancellation where the gradient is small.
SAPWOOD_INLINE Gradient logistic_gradient(double score, double label) {
  const float sign = 1.0f - 2.0f * static_cast<float>(label);
  const float margin = static_cast<float>(score) * sign;
  const float e = exp_negative(-magnitude(margin));
  const float likely = 1.0f / (1.0f + e), unlikely = e * likely;
  return round_to_21_bits(sign * (margin >= 0 ? likely : unlikely), likely * unlikely);
}

SAPWOOD_INLINE float softmax_term(double score, double top_score) {
  return exp_negative(static_cast<float>(score - top_score));
}

// K scores have K - 1 degrees of freedom, hence the factor (Friedman, 2001).
SAPWOOD_INLINE float softmax_curvature(size_t classes) {
  return static_cast<float>(classes) / static_cast<float>(larger<size_t>(classes - 1, 1));
}

SAPWOOD_INLINE Gradient softmax_gradient(float probability, float is_label, float curvature) {
  return round_to_21_bits(probability - is_label,
                          larger(curvature * probability * (1.0f - probability), 1e-16f));
}

}  // namespace sapwood
