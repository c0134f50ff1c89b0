// The table of built-in losses, and the functions that its entries name.
//
// The CPU and GPU gradient kernels are instantiated from the table, and everything else reads it
// through learn/loss_descriptor.hpp. So a new loss is one entry here.
#pragma once

#include <utility>

#include "kernels/logistic.hpp"
#include "learn/leaf_values.hpp"
#include "learn/residuals.hpp"

namespace sapwood {

// Gradients. Where the loss is in the targets' units, `scale` is a power of two that brings the
// residuals within the range of a float.

SAPWOOD_INLINE Gradient squared_error_gradient(double score, double y, double, double scale) {
  return {static_cast<float>((score - y) * scale), 1.0f};
}

// These two subtract, because GCC does not vectorise the nested conditional.
SAPWOOD_INLINE Gradient absolute_error_gradient(double score, double y, double, double) {
  return {static_cast<float>((score > y ? 1.0 : 0.0) - (score < y ? 1.0 : 0.0)), 1.0f};
}

SAPWOOD_INLINE Gradient pinball_gradient(double score, double y, double level, double) {
  return {static_cast<float>((score > y ? 1 - level : 0.0) - (score < y ? level : 0.0)), 1.0f};
}

// Expectile loss is squared error times this weight, which is 1 at the level 0.5.
SAPWOOD_INLINE double expectile_weight(double score, double y, double level) {
  return 2 * (y < score ? 1 - level : level);
}

SAPWOOD_INLINE Gradient expectile_gradient(double score, double y, double level, double scale) {
  const double weight = expectile_weight(score, y, level);
  return {static_cast<float>(weight * (score - y) * scale), static_cast<float>(weight)};
}

SAPWOOD_INLINE Gradient huber_gradient(double score, double y, double delta, double scale) {
  return {static_cast<float>(clamped(score - y, -delta, delta) * scale), 1.0f};
}

// The score is the logarithm of the mean. Here `scale` multiplies the whole loss.
SAPWOOD_INLINE Gradient tweedie_gradient(double score, double y, double power, double scale) {
  const double expected = exponential((2 - power) * score),
               observed = y * exponential((1 - power) * score);
  return {static_cast<float>((expected - observed) * scale),
          static_cast<float>(((2 - power) * expected + (power - 1) * observed) * scale)};
}

SAPWOOD_INLINE Gradient log_loss_gradient(double score, double label, double, double) {
  return logistic_gradient(score, label);
}

// Base scores.

template <double Best(const Residuals&, double parameter)>
std::vector<double> for_each_output(Context& context, const Targets& targets,
                                    const Objective& objective) {
  std::vector<double> scores;
  for (size_t output = 0; output < objective.outputs(); ++output)
    scores.push_back(Best(Residuals(context, targets, output), objective.parameters[output]));
  return scores;
}

double residual_mean(const Residuals& residuals, double);
double residual_median(const Residuals& residuals, double);
double residual_quantile(const Residuals& residuals, double level);
double tweedie_log_mean(const Residuals& residuals, double power);
std::vector<double> class_log_priors(Context&, const Targets&, const Objective&);
std::vector<double> zero_scores(Context&, const Targets&, const Objective&);

// Newton's method from the mean. The loss is piecewise quadratic, so a step that moves no residual
// to the other side has reached the minimum, and leaves the Hessian unchanged.
inline double residual_expectile(const Residuals& residuals, double level) {
  constexpr int kMaxSteps = 100;
  double score = residual_mean(residuals, level), last_hessian = 0;
  const auto weight = [&](size_t row) { return expectile_weight(score, residuals(row), level); };
  for (int step = 0; step < kMaxSteps; ++step) {
    const double hessian = residuals.mean_of(weight);
    if (std::exchange(last_hessian, hessian) == hessian) break;
    score += residuals.mean_of([&](size_t row) { return weight(row) * (residuals(row) - score); }) /
             hessian;
  }
  return score;
}

// Scales.

inline void unscaled(Context&, const Targets&, Objective&) {}
void scale_by_residuals(Context&, const Targets&, Objective&);
void scale_by_huber_delta(Context&, const Targets&, Objective&);
void scale_by_tweedie_hessian(Context&, const Targets&, Objective&);

// Valid targets. Gradients that are not rescaled must fit in a float, hence the limit of 1e30.

inline TargetRange any_number(double) { return {-kInfinity, kInfinity, "a number"}; }
inline TargetRange not_negative(double) { return {0, 1e30, "at least 0, and at most 1e30"}; }
inline TargetRange tweedie_targets(double power) {
  return power == 2 ? TargetRange{0x1p-1074, 1e30, "above 0, and at most 1e30"} : not_negative(0);
}

// Where a confident prediction is wrong the Hessian is nearly 0, so a Newton step must be clipped.
inline constexpr LeafRule kLogOddsLeaves{.max_step = 5}, kLogMeanLeaves{.max_step = 1};
inline constexpr LeafRule kNewtonLeaves{};

constexpr LossDescriptor tweedie_loss(std::string_view name, std::string_view summary,
                                      LossParameter power, std::string_view metric) {
  return {.name = name,
          .summary = summary,
          .task = LossTask::kRegression,
          .parameter = power,
          .gradients = tweedie_gradient,
          .hessian = Hessian::kVarying,
          .link = Link::kExponential,
          .base_scores = for_each_output<tweedie_log_mean>,
          .set_scales = scale_by_tweedie_hessian,
          .leaves = kLogMeanLeaves,
          .default_metric = metric,
          .valid_targets = tweedie_targets,
          .sensitive_to_outliers = false};
}

constexpr LossDescriptor classification_loss(LossTask task, Link link, auto gradients) {
  return {.name = "log_loss",
          .summary = "Cross-entropy: logistic for two classes, and softmax for more.",
          .task = task,
          .parameter = {},
          .gradients = gradients,
          .hessian = Hessian::kVarying,
          .link = link,
          .base_scores = class_log_priors,
          .set_scales = unscaled,
          .leaves = kLogOddsLeaves,
          .default_metric = "log_loss",
          .valid_targets = any_number,
          .sensitive_to_outliers = false};
}

constexpr LossDescriptor ranking_loss(std::string_view name, std::string_view summary,
                                      LossParameter parameter, RankingLoss gradients) {
  return {.name = name,
          .summary = summary,
          .task = LossTask::kRanking,
          .parameter = parameter,
          .gradients = gradients,
          .hessian = Hessian::kVarying,
          .link = Link::kIdentity,
          .base_scores = zero_scores,
          .set_scales = unscaled,
          .leaves = kLogOddsLeaves,
          .default_metric = "ndcg@10",
          .valid_targets = not_negative,
          .sensitive_to_outliers = false};
}

inline constexpr LossDescriptor kLosses[] = {
    {.name = "squared_error",
     .summary = "Predicts the mean.",
     .task = LossTask::kRegression,
     .parameter = {},
     .gradients = squared_error_gradient,
     .hessian = Hessian::kConstant,
     .link = Link::kIdentity,
     .base_scores = for_each_output<residual_mean>,
     .set_scales = scale_by_residuals,
     .leaves = kNewtonLeaves,
     .default_metric = "root_mean_squared_error",
     .valid_targets = any_number,
     .sensitive_to_outliers = true},
    {.name = "absolute_error",
     .summary = "Predicts the median.",
     .task = LossTask::kRegression,
     .parameter = {},
     .gradients = absolute_error_gradient,
     .hessian = Hessian::kZero,
     .link = Link::kIdentity,
     .base_scores = for_each_output<residual_median>,
     .set_scales = unscaled,
     .leaves = {.refit = median_leaves},
     .default_metric = "mean_absolute_error",
     .valid_targets = any_number,
     .sensitive_to_outliers = false},
    {.name = "huber",
     .summary =
         "Predicts a mean that outliers barely move: errors beyond `huber_delta` count linearly.",
     .task = LossTask::kRegression,
     .parameter = {"huber_delta"},
     .gradients = huber_gradient,
     .hessian = Hessian::kConstant,
     .link = Link::kIdentity,
     .base_scores = for_each_output<residual_median>,
     .set_scales = scale_by_huber_delta,
     .leaves = {.refit = huber_leaves},
     .default_metric = "huber_loss",
     .valid_targets = any_number,
     .sensitive_to_outliers = false},
    {.name = "huber_gradient",
     .summary =
         "Huber loss as LightGBM fits it, starting from the mean, with plain gradient steps.",
     .task = LossTask::kRegression,
     .parameter = {"huber_delta"},
     .gradients = huber_gradient,
     .hessian = Hessian::kConstant,
     .link = Link::kIdentity,
     .base_scores = for_each_output<residual_mean>,
     .set_scales = scale_by_huber_delta,
     .leaves = kNewtonLeaves,
     .default_metric = "huber_loss",
     .valid_targets = any_number,
     .sensitive_to_outliers = false},
    {.name = "quantile",
     .summary = "Pinball loss, which predicts the quantile at each level in `quantile`.",
     .task = LossTask::kRegression,
     .parameter = {"quantile"},
     .gradients = pinball_gradient,
     .hessian = Hessian::kZero,
     .link = Link::kIdentity,
     .base_scores = for_each_output<residual_quantile>,
     .set_scales = unscaled,
     .leaves = {.refit = quantile_leaves},
     .default_metric = "mean_pinball_loss",
     .valid_targets = any_number,
     .sensitive_to_outliers = false},
    {.name = "expectile",
     .summary =
         "Asymmetric squared error, which predicts the expectile at each level in `quantile`.",
     .task = LossTask::kRegression,
     .parameter = {"quantile"},
     .gradients = expectile_gradient,
     .hessian = Hessian::kVarying,
     .link = Link::kIdentity,
     .base_scores = for_each_output<residual_expectile>,
     .set_scales = scale_by_residuals,
     .leaves = kNewtonLeaves,
     .default_metric = "mean_expectile_loss",
     .valid_targets = any_number,
     .sensitive_to_outliers = true},
    tweedie_loss("poisson", "Predicts the mean of counts, with a log link.", {.fixed = 1},
                 "mean_poisson_deviance"),
    tweedie_loss("gamma", "Predicts the mean of amounts above 0, with a log link.", {.fixed = 2},
                 "mean_gamma_deviance"),
    tweedie_loss("tweedie", "Predicts the mean of amounts that may be 0, with a log link.",
                 {"tweedie_power"}, "mean_tweedie_deviance"),
    classification_loss(LossTask::kBinary, Link::kLogistic, log_loss_gradient),
    classification_loss(LossTask::kMulticlass, Link::kSoftmax, SoftmaxGradients{}),
    ranking_loss("lambdarank",
                 "A logistic loss on pairs of rows, each weighted by its effect on NDCG.",
                 {"max_rank"}, RankingLoss::kLambdaRank),
    ranking_loss("pairwise", "A logistic loss on pairs of rows, all weighted alike.", {},
                 RankingLoss::kPairwise),
};

// Calls use.operator()<function>() with the gradient function of kLosses[index], and returns true,
// if that loss is pointwise. It reads the table only at compile time, so kernels may call it.
template <size_t Index = 0, class Use>
bool with_pointwise_gradient(size_t index, const Use& use) {
  if constexpr (Index == std::size(kLosses)) {
    return false;
  } else {
    if constexpr (std::holds_alternative<PointwiseGradient*>(kLosses[Index].gradients)) {
      if (index == Index) {
        use.template operator()<std::get<PointwiseGradient*>(kLosses[Index].gradients)>();
        return true;
      }
    }
    return with_pointwise_gradient<Index + 1>(index, use);
  }
}

}  // namespace sapwood
