// A loss, fitted to the training targets: its outputs, its link and the best constant model.
#pragma once

#include <vector>

#include "kernels/gradients.hpp"
#include "learn/targets.hpp"
#include "model/model.hpp"

namespace sapwood {

struct Objective {
  Loss loss = Loss::kSquaredError;
  Link link = Link::kIdentity;
  std::vector<double> base_scores;
  double residual_scale = 1;  // gradients are stored multiplied by this power of two
  bool unit_hessian = false;
  double largest_step = kInfinity;  // of one leaf

  size_t outputs() const { return base_scores.size(); }
};

// `classes` is 0 for regression.
Objective make_objective(Context& context, const Targets& targets, size_t classes);

// Both spans hold every row's first output, then every row's second... Returns each output's
// extent.
std::vector<Extent> gradients_on_host(Context& context, const Objective& objective,
                                      const Targets& targets, std::span<const double> scores,
                                      std::span<Gradient> gradients);

}  // namespace sapwood
