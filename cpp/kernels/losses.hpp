// Each loss's gradient and Hessian for one row, with respect to its raw score.
#pragma once

#include "kernels/cells.hpp"

namespace sapwood {

enum class Loss { kSquaredError, kLogistic, kSoftmax };

// `scale` is a power of two that brings the residuals within the range of a float.
SAPWOOD_INLINE Gradient squared_error_gradient(double score, double target, double scale) {
  return {static_cast<float>((score - target) * scale), 1.0f};
}

// Working from the side of the true label keeps a small gradient accurate.
SAPWOOD_INLINE Gradient logistic_gradient(double score, double label) {
  const float sign = 1.0f - 2.0f * static_cast<float>(label);
  const float margin = static_cast<float>(score) * sign;
  const float e = exp_negative(-magnitude(margin));
  const float likely = 1.0f / (1.0f + e), unlikely = e * likely;
  return {sign * (margin >= 0 ? likely : unlikely), likely * unlikely};
}

SAPWOOD_INLINE float softmax_term(double score, double top_score) {
  return exp_negative(static_cast<float>(score - top_score));
}

// K scores have K - 1 degrees of freedom, hence the factor (Friedman, 2001).
SAPWOOD_INLINE float softmax_curvature(size_t classes) {
  return static_cast<float>(classes) / static_cast<float>(larger<size_t>(classes - 1, 1));
}

SAPWOOD_INLINE Gradient softmax_gradient(float probability, float is_label, float curvature) {
  return {probability - is_label, larger(curvature * probability * (1.0f - probability), 1e-16f)};
}

SAPWOOD_INLINE Gradient weighted(Gradient gradient, float weight) {
  return {gradient.g * weight, gradient.h * weight};
}

}  // namespace sapwood
