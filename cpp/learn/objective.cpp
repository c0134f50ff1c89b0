#include "learn/objective.hpp"

#include "base/error.hpp"
#include "base/fixed_sum.hpp"
#include "base/quantiles.hpp"
#include "data/bin_table.hpp"
#include "learn/ranking.hpp"

namespace sapwood {
namespace {

// Where a confident prediction is wrong the Hessian all but vanishes, and a Newton step has no
// bound.
constexpr double kLargestLogOddsStep = 5, kLargestLogMeanStep = 1;

// Their gradients are not rescaled, and must fit in a float.
constexpr double kLargestTweedieTarget = 1e30, kLargestFloat = 1e38;

constexpr double kLeastTweedieHessian = 1.0 / 16;

// Huber's choice, 95% efficient for normal noise: 1.345 deviations, each 1.4826 median gaps.
constexpr double kHuberGaps = 1.345 * 1.4826;

// Sums and quantiles of one output's targets, less their offsets.
class Residuals {
 public:
  Residuals(Context& context, const Targets& targets, size_t output)
      : context_(context), targets_(targets), y_(targets.of(output)), output_(output) {}

  double operator()(size_t row) const { return y_[row] - targets_.offset(output_, row); }

  template <class Term>
  double mean_of(const Term& term) const {
    const auto weighted = [&](size_t row) { return term(row) * targets_.weight(row); };
    return fixed_sum(context_, y_.size(), weighted) / targets_.total_weight();
  }

  template <class Term>
  double quantile_of(double share, const Term& term) const {
    return quantiles(context_, y_.size(), 1, share, targets_.largest_weight(),
                     [&](Range rows, GroupedValue* out) {
                       for (size_t row = rows.begin; row < rows.end; ++row)
                         *out++ = {term(row), targets_.weight(row), 0};
                     })[0];
  }

  // The second pass makes a constant target exact.
  double mean() const {
    const double rough = mean_of(*this);
    return rough + mean_of([&](size_t row) { return (*this)(row)-rough; });
  }

  double spread_about(double centre) const {
    return largest_magnitude(context_, y_.size(), [&](size_t row) { return (*this)(row)-centre; });
  }

  double typical_gap(double centre) const {
    const auto gap = [&](size_t row) { return magnitude((*this)(row)-centre); };
    const double median = quantile_of(0.5, gap);
    return median > 0 ? median : mean_of(gap);
  }

  double log_mean(double power) const {
    const auto scaled = [&](size_t row, double by) {
      return exponential(by * targets_.offset(output_, row));
    };
    const double seen = mean_of([&](size_t row) { return y_[row] * scaled(row, 1 - power); });
    const double exposure = mean_of([&](size_t row) { return scaled(row, 2 - power); });
    return log_positive(larger(seen / exposure, 1e-300));
  }

  double log_odds() const {
    const double share = mean_of([&](size_t row) { return y_[row]; });
    return log_positive(larger(share, 1e-18)) - log_positive(larger(1 - share, 1e-18));
  }

 private:
  Context& context_;
  const Targets& targets_;
  std::span<const double> y_;
  size_t output_;
};

double best_constant(const Objective& objective, const Residuals& residuals, size_t output) {
  switch (objective.loss) {
    case Loss::kSquaredError:
      return residuals.mean();
    case Loss::kAbsoluteError:
    case Loss::kHuber:
      return objective.refits_leaves() ? residuals.quantile_of(0.5, residuals) : residuals.mean();
    case Loss::kQuantile:
      return residuals.quantile_of(objective.parameters[output], residuals);
    case Loss::kTweedie:
      return residuals.log_mean(objective.parameters[output]);
    default:
      return 0;
  }
}

std::vector<double> log_shares(Context& context, const Targets& targets, size_t classes) {
  std::vector<double> scores = fixed_sums(
      context, targets.rows(), [&](size_t row) { return targets.weight(row); }, classes,
      [&](size_t row) { return static_cast<size_t>(targets.values()[row]); });
  for (double& score : scores) score = log_positive(larger(score / targets.total_weight(), 1e-18));
  return classes == 2 ? std::vector{scores[1] - scores[0]} : scores;
}

// With offsets, or the caller's own loss, classes start from 0.
void find_base_scores(Context& context, const Targets& targets, Objective& objective) {
  const Goal& goal = objective.goal;
  if (goal.classes > 0 && (targets.has_offsets() || objective.loss == Loss::kCustom)) return;
  if (goal.classes > 0 && goal.targets == 1)
    return void(objective.base_scores = log_shares(context, targets, goal.classes));
  for (size_t output = 0; output < objective.outputs(); ++output) {
    const Residuals residuals(context, targets, output);
    objective.base_scores[output] =
        goal.classes > 0 ? residuals.log_odds() : best_constant(objective, residuals, output);
  }
}

// For a loss on the targets' own scale.
void find_scales(Context& context, const Targets& targets, Objective& objective) {
  double spread = 0, gap = 0;
  const bool picks_delta = objective.loss == Loss::kHuber && objective.parameters.empty();
  for (size_t output = 0; output < objective.outputs(); ++output) {
    const Residuals residuals(context, targets, output);
    spread = larger(spread, residuals.spread_about(objective.base_scores[output]));
    if (picks_delta) gap = larger(gap, residuals.typical_gap(objective.base_scores[output]));
  }
  if (picks_delta) objective.parameters.assign(objective.outputs(), gap > 0 ? kHuberGaps * gap : 1);
  if (spread == 0) return;
  objective.score_scale = spread;
  if (objective.loss == Loss::kHuber) spread = smaller(spread, objective.parameters[0]);
  if (objective.loss == Loss::kSquaredError || objective.loss == Loss::kHuber) {
    objective.residual_scale = power_of_two(-exponent_above(spread));
  }
}

// Tiny targets, such as rates, have Hessians that the penalties would swamp.
double tweedie_scale(Context& context, const Targets& targets, const Objective& objective) {
  double scale = 1;
  for (size_t output = 0; output < objective.outputs(); ++output) {
    const double mean = Residuals(context, targets, output).mean_of([&](size_t row) {
      return targets.of(output)[row];
    });
    const double hessian =
        exponential((2 - objective.parameters[0]) * log_positive(larger(mean, 1e-300)));
    if (mean > 0)
      scale = larger(scale, kLeastTweedieHessian * power_of_two(1 - exponent_above(hessian)));
  }
  return scale;
}

Link link_of(const LossSettings& settings) {
  const Goal& goal = settings.goal;
  if (goal.classes > 0) {
    return goal.targets > 1    ? Link::kLogisticEach
           : goal.classes == 2 ? Link::kLogistic
                               : Link::kSoftmax;
  }
  return settings.loss == Loss::kTweedie  ? Link::kExponential
         : settings.parameters.size() > 1 ? Link::kSorted
                                          : Link::kIdentity;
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

}  // namespace

Objective make_objective(Context& context, const Targets& targets, LossSettings settings,
                         const Model* earlier) {
  const Link link = link_of(settings);
  Objective objective{std::move(settings), link};
  const Loss loss = objective.loss;
  objective.base_scores.resize(link == Link::kSoftmax  ? objective.goal.classes
                               : link == Link::kSorted ? objective.parameters.size()
                                                       : objective.goal.targets);
  if (objective.parameters.size() == 1)
    objective.parameters.resize(objective.outputs(), objective.parameters[0]);
  check_domain(objective, targets);
  // Imported quantiles may be unsorted, and are sorted from here on.
  const auto suits = [&](Link had) {
    return had == link || (had == Link::kIdentity && link == Link::kSorted);
  };
  if (earlier && (!suits(earlier->link) || earlier->outputs() != objective.outputs())) {
    fail("warm_start cannot go on: the loss or the targets need other outputs than the model has.");
  }
  earlier ? void(objective.base_scores = earlier->base_scores)
          : find_base_scores(context, targets, objective);
  if (!objective.goal.ranks && (link == Link::kIdentity || link == Link::kSorted))
    find_scales(context, targets, objective);

  objective.constant_hessian =
      loss == Loss::kSquaredError || loss == Loss::kHuber || objective.refits_leaves();
  if (loss == Loss::kTweedie) {
    objective.largest_step = kLargestLogMeanStep;
    objective.loss_scale = tweedie_scale(context, targets, objective);
  }
  if (objective.goal.classes > 0 || objective.goal.ranks)
    objective.largest_step = kLargestLogOddsStep;
  if (loss == Loss::kTweedie || loss == Loss::kCustom) objective.largest_gradient = kInfinity;
  return objective;
}

void check_domain(const Objective& objective, const Targets& targets) {
  const auto offsets = targets.offsets();
  if (!offsets.empty() && offsets.size() != objective.outputs() * targets.rows()) {
    fail("offset must have ", objective.outputs(), " for each row: one for each raw score.");
  }
  if (objective.loss != Loss::kTweedie && !objective.goal.ranks) return;
  const bool positive = objective.loss == Loss::kTweedie && objective.parameters[0] == 2;
  for (const double y : targets.values()) {
    if (y < 0 || (y == 0 && positive) || y > kLargestTweedieTarget) {
      fail("a target is ", y, ", which is out of range for loss='", objective.name, "'.");
    }
  }
}

std::vector<double> starting_scores(const Objective& objective, const Targets& targets) {
  std::vector<double> scores;
  scores.reserve(objective.outputs() * targets.rows());
  for (size_t output = 0; output < objective.outputs(); ++output) {
    for (size_t row = 0; row < targets.rows(); ++row) {
      scores.push_back(objective.base_scores[output] + targets.offset(output, row));
    }
  }
  return scores;
}

std::vector<GradientBounds> bounds_of(std::span<const Gradient> gradients, size_t outputs) {
  std::vector<GradientBounds> bounds;
  for (size_t output = 0; output < outputs; ++output) {
    GradientBounds bound;
    const size_t rows = gradients.size() / outputs;
    for (const Gradient& each : gradients.subspan(output * rows, rows))
      bound = bound.joined(GradientBounds::of(each));
    bounds.push_back(bound);
  }
  return bounds;
}

std::vector<GradientBounds> gradients_on_host(Context& context, const Objective& objective,
                                              const Targets& targets,
                                              std::span<const double> scores,
                                              std::span<Gradient> gradients, RandomKey key) {
  const size_t rows = targets.rows(), outputs = objective.outputs();
  if (!has_kernel(objective.loss)) {
    objective.loss == Loss::kCustom
        ? custom_gradients(objective, targets, scores, gradients)
        : ranking_gradients(context, objective, targets, scores, gradients, key);
    return bounds_of(gradients, outputs);
  }
  const auto kernels = context.kernels<GradientKernels>();
  const size_t block_rows = block_rows_for(context, rows), blocks = ceil_div(rows, block_rows);
  std::vector<GradientBounds> bounds(blocks * outputs + outputs);
  context.parallel_for(blocks, rows * outputs, [&](size_t block, size_t) {
    const Range some = run(block, block_rows, rows);
    kernels.compute(
        {objective.loss, objective.kernel_scale(), outputs, rows, some.size(), &scores[some.begin],
         &targets.values()[some.begin],
         targets.weighted() ? &targets.weights()[some.begin] : nullptr, &gradients[some.begin],
         objective.parameters.empty() ? nullptr : objective.parameters.data(), targets.stride()},
        &bounds[block * outputs]);
  });
  for (size_t i = outputs; i < bounds.size(); ++i) {
    bounds[i % outputs] = bounds[i % outputs].joined(bounds[i]);
  }
  bounds.resize(outputs);
  return bounds;
}

void diverge(size_t round) {
  fail("training diverged in round ", round + 1,
       ". Lower learning_rate, or raise l2_regularization or min_child_weight.");
}

}  // namespace sapwood
