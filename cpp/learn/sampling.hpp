// Gradient-based row sampling, which keeps a row with a probability that grows with its gradient,
// and weights it by the inverse.
//
// GOSS (Ke and others, 2017) keeps all the rows with the largest gradients, and samples the rest
// uniformly. Minimal variance sampling (MVS; Ibragimov and Gusev, 2019) samples in proportion to
// sqrt(g^2 + lambda h^2). Both find their threshold in a histogram of the rows' gradient norms,
// which workers can allreduce.
#pragma once

#include <cmath>
#include <memory>
#include <span>
#include <vector>

#include "kernels/gradients.hpp"
#include "learn/targets.hpp"

namespace sapwood {

struct BoostSettings;

// One output's share of a row's squared norm. MVS's lambda is the square of `step`.
SAPWOOD_INLINE double squared_norm(Gradient gradient, double step) {
  return double{gradient.g} * gradient.g + (step * gradient.h) * (step * gradient.h);
}

SAPWOOD_INLINE float norm_of(double squares) {
  return static_cast<float>(smaller(std::sqrt(squares), 1e38));
}

// Norms are bucketed by their leading bits, to within 1 part in 64.
inline constexpr int kDroppedNormBits = 17;
inline constexpr uint32_t kNormBuckets = 1 << (31 - kDroppedNormBits);

SAPWOOD_INLINE uint32_t bucket_of_norm(float norm) {
  return bits_as<uint32_t>(norm) >> kDroppedNormBits;
}

// A row whose norm is `threshold` or more is kept. Any other is kept with the probability `flat` +
// norm * `slope`.
struct KeepRule {
  float threshold, flat, slope;

  // 1 / P(kept), or 0 if this draw drops the row.
  SAPWOOD_INLINE float factor(float norm, uint32_t draw) const {
    const float probability =
        smaller(flat + norm * slope + (norm >= threshold ? 1.0f : 0.0f), 1.0f);
    const float uniform = (static_cast<float>(int32_t(draw >> 9)) + 0.5f) * 0x1p-23f;
    return uniform < probability ? 1 / probability : 0;
  }
};

struct SampledGradients {
  RowSample sample;  // its factors are in the sampler's memory, until its next use
  std::vector<GradientBounds> bounds;  // of each output, over this worker's rows
};

// The passes over an engine's gradients that sampling needs.
class GradientSampler {
 public:
  virtual ~GradientSampler() = default;

  // The fixed-point sums of |g| and of h, over all outputs and workers.
  struct Totals {
    double g, h;
  };
  virtual Totals totals() = 0;

  // Finds each row's norm, and returns the number of this worker's rows in each bucket.
  virtual std::vector<int64_t> count_norms(double step) = 0;

  // After count_norms: draws the rows, and multiplies their gradients by their factors.
  virtual SampledGradients keep_rows(KeepRule rule, RandomKey key) = 0;
};

// It borrows the gradients, which are by output and then row.
std::unique_ptr<GradientSampler> make_host_sampler(Context& context, const Targets& targets,
                                                   std::span<Gradient> gradients, size_t outputs);

SampledGradients sample_by_gradient(Context& context, const BoostSettings& settings,
                                    const Targets& targets, GradientSampler& sampler,
                                    RandomKey key);

}  // namespace sapwood
