// Each loss's gradient and Hessian for one row, with respect to its raw score.
#pragma once

#include "kernels/cells.hpp"

namespace sapwood {

// Those after kSoftmax have no kernel: they need other rows, or the caller's own code.
enum class Loss {
  kSquaredError,
  kAbsoluteError,
  kHuber,
  kQuantile,
  kTweedie,  // Poisson at a power of 1, and gamma at 2
  kLogistic,
  kSoftmax,
  kLambdaRank,
  kPairwise,
  kCustom,
};

inline bool has_kernel(Loss loss) { return loss <= Loss::kSoftmax; }

// `scale` is a power of two that brings the residuals within the range of a float.
SAPWOOD_INLINE Gradient squared_error_gradient(double score, double target, double scale) {
  return {static_cast<float>((score - target) * scale), 1.0f};
}

// Where the loss is straight the Hessian is taken as 1, and leaves are fitted afresh.
SAPWOOD_INLINE Gradient sloped_gradient(double score, double target, double below, double above) {
  return {static_cast<float>(score < target ? below : score > target ? above : 0.0), 1.0f};
}

SAPWOOD_INLINE Gradient huber_gradient(double score, double target, double delta, double scale) {
  return {static_cast<float>(clamped(score - target, -delta, delta) * scale), 1.0f};
}

// The score is the logarithm of the mean. Here `scale` multiplies the whole loss.
SAPWOOD_INLINE Gradient tweedie_gradient(double score, double target, double power, double scale) {
  const double own = exponential((2 - power) * score),
               seen = target * exponential((1 - power) * score);
  return {static_cast<float>((own - seen) * scale),
          static_cast<float>(((2 - power) * own + (power - 1) * seen) * scale)};
}

// Rounded to 21 bits, so that a weight of 1 to 8 multiplies them exactly, as repeating the row
// does.
SAPWOOD_INLINE Gradient shortened(float g, float h) {
  return {bits_as<float>((bits_as<uint32_t>(g) + 4) & ~7u),
          bits_as<float>((bits_as<uint32_t>(h) + 4) & ~7u)};
}

// Working from the side of the true label keeps a small gradient accurate.
SAPWOOD_INLINE Gradient logistic_gradient(double score, double label) {
  const float sign = 1.0f - 2.0f * static_cast<float>(label);
  const float margin = static_cast<float>(score) * sign;
  const float e = exp_negative(-magnitude(margin));
  const float likely = 1.0f / (1.0f + e), unlikely = e * likely;
  return shortened(sign * (margin >= 0 ? likely : unlikely), likely * unlikely);
}

// Calls use(gradient_of) with the function of a score and a target, for a loss before kSoftmax.
// `parameter` is the quantile, Huber's delta or Tweedie's power.
template <class Use>
SAPWOOD_INLINE void with_gradient(Loss loss, double parameter, double scale, const Use& use) {
  if (loss == Loss::kSquaredError) {
    use([=](double score, double y) { return squared_error_gradient(score, y, scale); });
  } else if (loss == Loss::kLogistic) {
    use([](double score, double y) { return logistic_gradient(score, y); });
  } else if (loss == Loss::kHuber) {
    use([=](double score, double y) { return huber_gradient(score, y, parameter, scale); });
  } else if (loss == Loss::kTweedie) {
    use([=](double score, double y) { return tweedie_gradient(score, y, parameter, scale); });
  } else {
    const double below = loss == Loss::kQuantile ? -parameter : -1;
    const double above = loss == Loss::kQuantile ? 1 - parameter : 1;
    use([=](double score, double y) { return sloped_gradient(score, y, below, above); });
  }
}

SAPWOOD_INLINE float softmax_term(double score, double top_score) {
  return exp_negative(static_cast<float>(score - top_score));
}

// K scores have K - 1 degrees of freedom, hence the factor (Friedman, 2001).
SAPWOOD_INLINE float softmax_curvature(size_t classes) {
  return static_cast<float>(classes) / static_cast<float>(larger<size_t>(classes - 1, 1));
}

SAPWOOD_INLINE Gradient softmax_gradient(float probability, float is_label, float curvature) {
  return shortened(probability - is_label,
                   larger(curvature * probability * (1.0f - probability), 1e-16f));
}

SAPWOOD_INLINE Gradient weighted(Gradient gradient, float weight) {
  return {gradient.g * weight, gradient.h * weight};
}

}  // namespace sapwood
