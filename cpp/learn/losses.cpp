#include "learn/losses.hpp"

#include "base/error.hpp"

namespace sapwood {
namespace {

// Huber's choice, 95% efficient for normal noise: 1.345 standard deviations, each estimated as
// 1.4826 median absolute deviations.
constexpr double kHuberDeltaInMads = 1.345 * 1.4826;

constexpr double kLeastTweedieHessian = 1.0 / 16, kLargestFloat = 1e38;

double log_share(double share) { return log_positive(larger(share, 1e-18)); }

// Falls back on the mean absolute deviation where over half the residuals equal `centre`.
double median_absolute_deviation(const Residuals& residuals, double centre) {
  const auto deviation = [&](size_t row) { return magnitude(residuals(row) - centre); };
  const double median = residuals.quantile_of(0.5, deviation);
  return median > 0 ? median : residuals.mean_of(deviation);
}

void scale_below_one(Objective& objective, double largest_gradient) {
  if (largest_gradient > 0)
    objective.residual_scale = power_of_two(-exponent_above(largest_gradient));
}

void custom_gradients(const Objective& objective, const Targets& targets,
                      std::span<const double> scores, std::span<Gradient> gradients) {
  std::vector<double> g(scores.size()), h(scores.size());
  objective.custom(scores, g, h);
  for (size_t i = 0; i < g.size(); ++i) {
    const size_t row = i % targets.rows();
    if (!(magnitude(g[i]) <= kLargestFloat && h[i] >= 0 && h[i] <= kLargestFloat)) {
      fail("the loss function gave row ", row, " the gradient ", g[i], " and the Hessian ", h[i],
           ". Both must be finite, and a Hessian must not be negative.");
    }
    gradients[i] = weighted({float(g[i]), float(h[i] + 0.0)}, float(targets.weight(row)));
  }
}

// A custom loss has the link, leaf rule, metric and valid targets of its task's default loss.
constexpr LossDescriptor custom_loss_for(LossTask task) {
  LossDescriptor loss = *std::ranges::find(kLosses, task, &LossDescriptor::task);
  loss.name = "custom";
  loss.parameter = {};
  loss.gradients = decltype(loss.gradients)(custom_gradients);
  loss.hessian = Hessian::kVarying;
  loss.base_scores = zero_scores;
  loss.set_scales = [](Context&, const Targets&, Objective& objective) {
    objective.largest_gradient = kInfinity;
  };
  loss.sensitive_to_outliers = false;
  return loss;
}

}  // namespace

// The second pass makes the mean of a constant target exact.
double residual_mean(const Residuals& residuals, double) {
  const double rough = residuals.mean_of(residuals);
  return rough + residuals.mean_of([&](size_t row) { return residuals(row) - rough; });
}

double residual_median(const Residuals& residuals, double) {
  return residual_quantile(residuals, 0.5);
}

double residual_quantile(const Residuals& residuals, double level) {
  return residuals.quantile_of(level, residuals);
}

double tweedie_log_mean(const Residuals& rows, double power) {
  const auto exposure = [&](size_t row, double by) { return exponential(by * rows.offset(row)); };
  const double observed =
      rows.mean_of([&](size_t row) { return rows.target(row) * exposure(row, 1 - power); });
  const double expected = rows.mean_of([&](size_t row) { return exposure(row, 2 - power); });
  return log_positive(larger(observed / expected, 1e-300));
}

// With offsets, a classifier starts from those alone.
std::vector<double> class_log_priors(Context& context, const Targets& targets,
                                     const Objective& objective) {
  std::vector<double> scores(objective.outputs());
  if (targets.has_offsets()) return scores;
  if (targets.count() > 1) {
    for (size_t output = 0; output < scores.size(); ++output) {
      const auto y = targets.of(output);
      const double share = weighted_mean(context, targets, [&](size_t row) { return y[row]; });
      scores[output] = log_share(share) - log_share(1 - share);
    }
    return scores;
  }
  scores = fixed_sums(
      context, targets.rows(), [&](size_t row) { return targets.weight(row); },
      objective.goal.classes,
      [&](size_t row) { return static_cast<size_t>(targets.values()[row]); });
  for (double& score : scores) score = log_share(score / targets.total_weight());
  return scores.size() == 2 ? std::vector{scores[1] - scores[0]} : scores;
}

std::vector<double> zero_scores(Context&, const Targets&, const Objective& objective) {
  return std::vector<double>(objective.outputs());
}

void scale_by_residuals(Context&, const Targets&, Objective& objective) {
  scale_below_one(objective, objective.largest_residual);
}

void scale_by_huber_delta(Context& context, const Targets& targets, Objective& objective) {
  if (objective.parameters[0] == kAutoParameter) {
    double mad = 0;
    for (size_t output = 0; output < objective.outputs(); ++output) {
      mad = larger(mad, median_absolute_deviation({context, targets, output},
                                                  objective.base_scores[output]));
    }
    objective.parameters.assign(objective.outputs(), mad > 0 ? kHuberDeltaInMads * mad : 1);
  }
  scale_below_one(objective, smaller(objective.largest_residual, objective.parameters[0]));
}

// Tiny targets, such as rates, have Hessians that the penalties would swamp, so scale the loss up.
void scale_by_tweedie_hessian(Context& context, const Targets& targets, Objective& objective) {
  objective.largest_gradient = kInfinity;
  for (size_t output = 0; output < objective.outputs(); ++output) {
    const auto y = targets.of(output);
    const double mean = weighted_mean(context, targets, [&](size_t row) { return y[row]; });
    if (mean <= 0) continue;
    const double hessian =
        exponential((2 - objective.parameters[0]) * log_positive(larger(mean, 1e-300)));
    objective.loss_scale = larger(objective.loss_scale,
                                  kLeastTweedieHessian * power_of_two(1 - exponent_above(hessian)));
  }
}

std::span<const LossDescriptor> all_losses() { return kLosses; }

const LossDescriptor* find_loss(std::string_view name, LossTask task) {
  for (const LossDescriptor& loss : kLosses) {
    if (loss.name == name && loss.task == task) return &loss;
  }
  return nullptr;
}

const LossDescriptor& custom_loss(LossTask task) {
  using enum LossTask;
  static constexpr LossDescriptor kCustom[] = {
      custom_loss_for(kRegression), custom_loss_for(kBinary), custom_loss_for(kMulticlass),
      custom_loss_for(kRanking)};
  return *std::ranges::find(kCustom, task, &LossDescriptor::task);
}

}  // namespace sapwood
