// A loss descriptor: all that the booster, the GPU and Python know about one loss function.
// The descriptors themselves are listed in learn/losses.hpp.
#pragma once

#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "kernels/gradients.hpp"
#include "learn/targets.hpp"
#include "model/model.hpp"

namespace sapwood {

class LeafResiduals;
struct Objective;

enum class LossTask { kRegression, kBinary, kMulticlass, kRanking };

inline LossTask task_of(Goal goal) {
  using enum LossTask;
  return goal.ranks          ? kRanking
         : goal.classes == 0 ? kRegression
         : goal.classes == 2 ? kBinary
                             : kMulticlass;
}

// One row's gradient and Hessian with respect to its raw score. `parameter` is the loss's, for this
// output, and `scale` is Objective::kernel_scale(). It is compiled into the CPU and GPU kernels.
using PointwiseGradient = Gradient(double score, double target, double parameter, double scale);

// Softmax has kernels of its own, because each gradient depends on all of the row's scores.
struct SoftmaxGradients {};

// A ranking loss's gradients depend on all the scores of the row's query.
enum class RankingLoss { kLambdaRank, kPairwise };

// All the weighted gradients, computed on the host.
using HostGradients = void(const Objective&, const Targets&, std::span<const double> scores,
                           std::span<Gradient> gradients);

enum class Hessian {
  kZero,      // the loss is piecewise linear, and trees are grown as if the Hessian were 1
  kConstant,  // it is 1, or is taken to be
  kVarying,
};

// The number that a loss depends on: the value of the named parameter, or else a fixed one.
struct LossParameter {
  std::string_view name = {};
  double fixed = 0;
};

struct LeafRule {
  // If null, each leaf takes a Newton step. Otherwise this gives each leaf's step, by NodeId, from
  // the quantiles of its residuals.
  std::vector<double> (*refit)(LeafResiduals&, double parameter) = nullptr;
  double max_step = kInfinity;  // of a Newton step, after the learning rate
};

struct TargetRange {
  double least, most;
  std::string_view words;  // completes "it must be ..."

  bool contains(double y) const { return y >= least && y <= most; }
};

// The default of a field that must be given. The conversion is not constexpr, so an entry of a
// constexpr table that leaves the field out fails to compile.
inline constexpr struct {
  template <class T>
  operator T() const {
    __builtin_unreachable();
  }
} kRequired;

struct LossDescriptor {
  std::string_view name = kRequired;
  std::string_view summary = kRequired;  // one sentence, for the manual
  LossTask task = kRequired;
  LossParameter parameter = kRequired;
  std::variant<PointwiseGradient*, SoftmaxGradients, RankingLoss, HostGradients*> gradients =
      kRequired;
  Hessian hessian = kRequired;
  Link link = kRequired;  // for one target and one level

  // The best constant model: a raw score for each output.
  std::vector<double> (*base_scores)(Context&, const Targets&, const Objective&) = kRequired;

  // Sets the objective's scales, and its parameter if that is "auto", given its base scores.
  void (*set_scales)(Context&, const Targets&, Objective&) = kRequired;

  LeafRule leaves = kRequired;
  std::string_view default_metric = kRequired;
  TargetRange (*valid_targets)(double parameter) = kRequired;

  // Whether a few outlying targets can make up most of the loss, as under squared error. The tuner
  // cannot compare configurations on such rows.
  bool sensitive_to_outliers = kRequired;

  // Whether it reads "quantile", "huber_delta", "tweedie_power" or "max_rank".
  bool uses(std::string_view parameter_name) const { return parameter.name == parameter_name; }
  bool refits_leaves() const { return leaves.refit != nullptr; }

  // Whether LossKernels computes its gradients, which then depend on one row alone.
  bool has_kernel() const {
    return std::holds_alternative<PointwiseGradient*>(gradients) ||
           std::holds_alternative<SoftmaxGradients>(gradients);
  }
};

// The built-in losses. Each task's default comes before its others.
std::span<const LossDescriptor> all_losses();

// Null if the task has no built-in loss of this name.
const LossDescriptor* find_loss(std::string_view name, LossTask task);

// Describes a loss function that the caller supplies. Its name is "custom".
const LossDescriptor& custom_loss(LossTask task);

}  // namespace sapwood
