#include "train/blend_search.hpp"

namespace sapwood::train {
namespace {

constexpr size_t kStepsPerMember = 2;

// The mean, if `mean` is that of `count` - 1 scores.
void add_to_mean(const FoldScores& mean, size_t count, const FoldScores& added, FoldScores& out) {
  const double share = 1 / double(count);
  out = added;
  for (size_t fold = 0; fold < mean.size(); ++fold) {
    for (size_t i = 0; i < mean[fold].size(); ++i)
      out[fold][i] = (1 - share) * mean[fold][i] + share * added[fold][i];
  }
}

}  // namespace

HeldOutLoss::Fold::Fold(Context& context, const BoostingRun& run)
    : coded(run.validation_targets()),
      targets(context, coded.raw(), coded.rows(), run.booster().settings().loss.goal,
              {coded.offsets, coded.queries}),
      link(run.booster().objective().link),
      outputs(run.booster().objective().outputs()),
      parameters(run.booster().objective().parameters) {}

HeldOutLoss::HeldOutLoss(Context& context, const CrossValidation& folds,
                         std::vector<double> weights)
    : context_(context),
      metric_(folds.runs()[0].booster().settings().metrics[0]),
      weights_(std::move(weights)) {
  for (const BoostingRun& run : folds.runs()) folds_.emplace_back(context, run);
}

double HeldOutLoss::of(const FoldScores& scores) const {
  double sum = 0, total = 0;
  for (size_t i = 0; i < folds_.size(); ++i) {
    const Fold& fold = folds_[i];
    const MetricInputs inputs{fold.link, fold.outputs, scores[i], fold.targets, fold.parameters};
    sum += weights_[i] * metric_.evaluate(context_, inputs), total += weights_[i];
  }
  return (metric_.higher_is_better ? -sum : sum) / total;
}

BlendWeights choose_weights(const HeldOutLoss& loss, std::span<const BlendOption> options,
                            size_t most_members, double most_size) {
  const size_t steps = kStepsPerMember * most_members;
  BlendWeights blend{std::vector<double>(options.size()), 0, 0};
  size_t members = 0;
  FoldScores mean, tried, best;
  for (size_t step = 1; step <= steps; ++step) {
    size_t chosen = kNone;
    for (size_t i = 0; i < options.size(); ++i) {
      const bool has_room = members < most_members && blend.size + options[i].size <= most_size;
      if (blend.weights[i] == 0 && !has_room) continue;
      add_to_mean(mean, step, *options[i].scores, tried);
      if (const double own = loss.of(tried); chosen == kNone || own < blend.loss)
        chosen = i, blend.loss = own, best.swap(tried);
    }
    if (blend.weights[chosen] == 0) ++members, blend.size += options[chosen].size;
    blend.weights[chosen] += 1 / double(steps);
    mean.swap(best);
  }
  return blend;
}

}  // namespace sapwood::train
