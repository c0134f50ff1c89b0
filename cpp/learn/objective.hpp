// A loss, fitted to the training targets: its outputs, its link and the best constant model.
#pragma once

#include <vector>

#include "kernels/losses.hpp"
#include "learn/targets.hpp"
#include "model/model.hpp"

namespace sapwood {

struct Objective {
  Loss loss = Loss::kSquaredError;
  Link link = Link::kIdentity;
  std::vector<double> base_scores;
  double residual_scale = 1;  // gradients are stored multiplied by this power of two
  bool unit_hessian = false;

  size_t outputs() const { return base_scores.size(); }
};

// `classes` is 0 for regression.
Objective make_objective(Context& context, const Targets& targets, size_t classes);

}  // namespace sapwood
