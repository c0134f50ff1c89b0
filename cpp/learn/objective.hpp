// A loss, fitted to the training targets: its outputs, its link and the best constant model.
#pragma once

#include <functional>
#include <vector>

#include "kernels/gradients.hpp"
#include "learn/targets.hpp"
#include "model/model.hpp"

namespace sapwood {

// From every row's scores, writes their gradients and Hessians, unweighted. All are by output.
using CustomLoss = std::function<void(std::span<const double> scores, std::span<double> gradients,
                                      std::span<double> hessians)>;

// A loss as the caller chose it.
struct LossSettings {
  Goal goal;
  std::string name;
  Loss loss = Loss::kSquaredError;
  // The quantiles, Tweedie's power, or Huber's delta. That is left out if it is to be picked.
  std::vector<double> parameters = {};
  bool linear_gain = false;  // in ranking: a row's relevance, and not 2 to its power less 1
  size_t max_rank = kNone;   // LambdaRank's pairs have a row that is ranked no lower
  CustomLoss custom = {};
};

struct Objective : LossSettings {
  Link link = Link::kIdentity;
  std::vector<double> base_scores = {};  // `parameters` too is by output, if there are any
  double score_scale = 1;                // about how far the scores will stray from those
  double residual_scale = 1;             // gradients are stored multiplied by this power of two
  double loss_scale = 1;            // Tweedie's loss is multiplied by this one, penalties aside
  bool constant_hessian = false;    // whether each row's is its weight
  double largest_step = kInfinity;  // of one leaf
  double largest_gradient = 1e6;    // for a unit of weight; beyond it, training has diverged

  size_t outputs() const { return base_scores.size(); }
  double kernel_scale() const { return residual_scale * loss_scale; }

  // Whether a leaf's value comes from the order of its residuals, and not from a Newton step.
  bool refits_leaves() const {
    return loss == Loss::kAbsoluteError || name == "huber" || loss == Loss::kQuantile;
  }
};

// An `earlier` model supplies the base scores.
Objective make_objective(Context& context, const Targets& targets, LossSettings settings,
                         const Model* earlier = nullptr);

// Throws unless the loss is defined for these targets, and any offsets match its outputs.
void check_domain(const Objective& objective, const Targets& targets);

// Every row's first output, then every row's second..., with its offset.
std::vector<double> starting_scores(const Objective& objective, const Targets& targets);

// The spans are laid out as the scores are. Both return each output's bound.
std::vector<GradientBounds> gradients_on_host(Context& context, const Objective& objective,
                                              const Targets& targets,
                                              std::span<const double> scores,
                                              std::span<Gradient> gradients, RandomKey key = {});
std::vector<GradientBounds> bounds_of(std::span<const Gradient> gradients, size_t outputs);

[[noreturn]] void diverge(size_t round);

}  // namespace sapwood
