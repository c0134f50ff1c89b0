#include "train/cross_validation.hpp"

namespace sapwood::train {
namespace {

constexpr size_t kMostSmallCells = 1 << 20;  // rows times columns
constexpr size_t kLeastRoundNanoseconds = 20'000;

// The caller's functions, its workers, a GPU and a table on disk each serve one thread.
bool runs_side_by_side(Context& context, const BoostingSetup& setup, const BoostingConfig& config,
                       const TrainingSet& training, size_t folds) {
  const size_t columns = setup.transforms.schema().features.size();
  return folds > 1 && context.threads() > 1 && training.rows() * columns <= kMostSmallCells &&
         !config.may_use_custom_functions() && context.communicator().size() == 1 &&
         !setup.job.device && !(training.bins && training.bins->table->on_disk());
}

}  // namespace

CrossValidation::CrossValidation(Context& context, const BoostingSetup& setup,
                                 const BoostingConfig& config, const TrainingSet& training,
                                 std::span<const Validation> folds, double patience,
                                 std::span<const Parameters> by_fold)
    : context_(context), patience_(patience) {
  if (folds.empty()) fail("cv gave no folds. An iterator of folds can be used only once.");
  const bool is_parallel = runs_side_by_side(context, setup, config, training, folds.size());
  const Context::Options serial{.isa = context.options().isa, .shortcuts = context.shortcuts()};
  for (const Validation& fold : folds) {
    context.poll();
    BoostingConfig own = config;
    if (!by_fold.empty()) own.set(by_fold[runs_.size()]);
    runs_.emplace_back(is_parallel ? fold_contexts_.emplace_back(serial) : context, setup, own,
                       training, fold);
  }
}

bool CrossValidation::finished() const {
  return runs_[0].booster().finished() || double(rounds_done_ - best_round_) >= patience_;
}

void CrossValidation::pin_scores() {
  for (BoostingRun& run : runs_) run.booster().pin_scores();
}

void CrossValidation::step() {
  if (fold_contexts_.empty()) {
    for (BoostingRun& run : runs_) run.booster().step();
  } else {
    context_.parallel_for(runs_.size(), runs_.size() * kLeastRoundNanoseconds,
                          [&](size_t fold, size_t) { runs_[fold].booster().step(); });
  }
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
