// The objective of one fit: a loss, with the base scores and scales that suit the training targets.
#pragma once

#include <functional>
#include <vector>

#include "learn/loss_descriptor.hpp"

namespace sapwood {

// Writes the unweighted gradients and Hessians of all the rows. Every span is by output, then row.
using CustomLoss = std::function<void(std::span<const double> scores, std::span<double> gradients,
                                      std::span<double> hessians)>;

// Stands for a parameter of "auto", until the loss's set_scales picks its value.
inline constexpr double kAutoParameter = -1;

// A loss as the caller chose it.
struct LossSettings {
  Goal goal;
  const LossDescriptor* descriptor;
  std::vector<double> parameters = {
      0};                    // the value of its parameter; one for each of several levels
  bool linear_gain = false;  // whether NDCG's gain is the relevance, and not 2^relevance - 1
  size_t max_rank = kNone;   // LambdaRank's truncation level
  CustomLoss custom = {};

  size_t outputs() const {
    if (goal.targets > 1) return goal.targets;
    return descriptor->task == LossTask::kMulticlass ? goal.classes : parameters.size();
  }
  TargetRange valid_targets() const { return descriptor->valid_targets(parameters[0]); }
};

// Here `parameters` has a value for each output.
struct Objective : LossSettings {
  Link link = Link::kIdentity;
  size_t kernel = kNone;  // the loss's index in all_losses(), if it has a kernel
  std::vector<double> base_scores = {};
  double largest_residual = 0;    // from the base scores, if scores are in the targets' units
  double residual_scale = 1;      // gradients are stored multiplied by this power of two
  double loss_scale = 1;          // multiplies the loss, but not the penalties
  double largest_gradient = 1e6;  // for a unit of weight; beyond it, training has diverged

  double kernel_scale() const { return residual_scale * loss_scale; }
  bool constant_hessian() const { return descriptor->hessian != Hessian::kVarying; }
};

// Under a warm start, the `earlier` model supplies the base scores.
Objective make_objective(Context& context, const Targets& targets, LossSettings settings,
                         const Model* earlier = nullptr);

// Throws unless the loss is defined for these targets, and any offsets match its outputs.
// The message calls the targets `name`.
void check_domain(Context& context, const Objective& objective, const Targets& targets,
                  std::string_view name);

// The base scores plus the offsets, by output and then row.
std::vector<double> starting_scores(const Objective& objective, const Targets& targets);

// The spans are by output and then row. Both functions return each output's bounds.
std::vector<GradientBounds> gradients_on_host(Context& context, const Objective& objective,
                                              const Targets& targets,
                                              std::span<const double> scores,
                                              std::span<Gradient> gradients, RandomKey key = {});
std::vector<GradientBounds> bounds_of(std::span<const Gradient> gradients, size_t outputs);

// The bounds over all workers. Training has diverged unless every gradient is below `limit`.
std::vector<GradientBounds> allreduce_bounds(Communicator& workers,
                                             std::vector<GradientBounds> bounds, double limit,
                                             size_t round);

[[noreturn]] void diverge(size_t round);

}  // namespace sapwood
