// Gradient-based row sampling: GOSS and minimal variance sampling (MVS).
#pragma once

#include <span>
#include <vector>

#include "learn/boost_settings.hpp"

namespace sapwood {

// Keeps a row with a probability that grows with its gradient, and weights it by the inverse.
//
// GOSS (Ke and others, 2017) keeps all the rows with the largest gradients, and samples the rest
// uniformly. MVS (Ibragimov and Gusev, 2019) samples in proportion to sqrt(g^2 + lambda h^2). Both
// find their threshold in a histogram of the rows' gradient norms, which workers can allreduce.
//
// GOSS (Ke and others, 2017) keeps all the largest, and the rest alike. Minimal-variance sampling
// (Ibragimov and Gusev, 2019) keeps each in proportion to sqrt(g^2 + lambda h^2). Both find their
// threshold from a count of the rows by size, which workers can add.
class GradientSampler {
 public:
  GradientSampler(Context& context, const BoostSettings& settings, const Targets& targets);

  // Multiplies the gradients by the rows' weights. The result is valid until the next call.
  RowSample sample(std::span<Gradient> gradients, size_t outputs, RandomKey key);

 private:
  std::vector<int64_t> norm_histogram(std::span<const Gradient> gradients, size_t outputs);

  Context& context_;
  const BoostSettings& settings_;
  const Targets& targets_;
  std::vector<float> factors_;  // each row's norm, and then its sampling weight
};

}  // namespace sapwood
