#include "train/constant_score.hpp"

namespace sapwood::train {

double constant_score(Context& context, const Metric& metric, const Objective& objective,
                      const Targets& held_out) {
  const std::vector<double> scores = starting_scores(objective, held_out);
  return metric.evaluate(
      context, {objective.link, objective.outputs(), scores, held_out, objective.parameters});
}

std::optional<double> constant_score(Context& context, const Booster& booster) {
  const BoostSettings& settings = booster.settings();
  const Metric& first = settings.metrics[0];
  if (std::ranges::count(settings.extras.metrics, first.name, &Metric::name) > 0) return {};
  if (settings.loss.custom && settings.loss.descriptor->task == LossTask::kRegression) return {};
  return constant_score(context, first, booster.objective(), *booster.validation_targets());
}

}  // namespace sapwood::train
