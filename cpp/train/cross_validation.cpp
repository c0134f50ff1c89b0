#include "train/cross_validation.hpp"

namespace sapwood::train {

CrossValidation::CrossValidation(Context& context, const BoostingSetup& setup,
                                 const BoostingConfig& config, const TrainingSet& training,
                                 std::span<const Validation> folds, double patience)
    : patience_(patience) {
  if (folds.empty()) fail("cv gave no folds. An iterator of folds can be used only once.");
  for (const Validation& fold : folds) runs_.emplace_back(context, setup, config, training, fold);
}

bool CrossValidation::finished() const {
  return runs_[0].booster().finished() || double(rounds_done_ - best_round_) >= patience_;
}

void CrossValidation::step() {
  for (BoostingRun& run : runs_) run.booster().step();
  ++rounds_done_;
  means_ = runs_[0].booster().metrics();
  for (size_t i = 0; i < means_.size(); ++i) {
    double& mean = means_[i].second;
    for (size_t k = 1; k < runs_.size(); ++k) mean += runs_[k].booster().metrics()[i].second;
    mean /= double(runs_.size());
  }
  const bool negates = runs_[0].booster().settings().metrics[0].higher_is_better;
  const double loss = negates ? -means_[0].second : means_[0].second;
  if (loss < best_loss_ || best_round_ == 0) best_round_ = rounds_done_;
  best_loss_ = std::min(best_loss_, loss);
}

}  // namespace sapwood::train
