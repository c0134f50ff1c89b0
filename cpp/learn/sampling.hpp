// Random choices of the rows that a round learns from.
#pragma once

#include <span>
#include <vector>

#include "learn/boost_settings.hpp"

namespace sapwood {

// Keeps a row with a chance that grows with its gradients, and weighs it by 1 over that chance.
//
// GOSS (Ke and others, 2017) keeps all the largest, and the rest alike. Minimal-variance sampling
// (Ibragimov and Gusev, 2019) keeps each in proportion to sqrt(g^2 + lambda h^2). Both find their
// threshold from a count of the rows by size, which workers can add.
class GradientSampler {
 public:
  GradientSampler(Context& context, const BoostSettings& settings, const Targets& targets);

  // Multiplies the gradients by the rows' factors, which last until the next call.
  RowSample sample(std::span<Gradient> gradients, size_t outputs, RandomKey key);

 private:
  std::vector<int64_t> count_sizes(std::span<const Gradient> gradients, size_t outputs);

  Context& context_;
  const BoostSettings& settings_;
  const Targets& targets_;
  std::vector<float> factors_;  // each row's size, at first
};

}  // namespace sapwood
