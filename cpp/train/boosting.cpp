#include "train/boosting.hpp"

#include "train/cold_start.hpp"
#include "train/list_settings.hpp"

namespace sapwood::train {

Parameters boosting_settings(const std::string&, Parameters given, Goal goal,
                             Declarations& declared) {
  read_boost_settings({}, {goal.classes > 0 ? 2u : 0u, 1, goal.ranks}, {}, &declared);
  declared.insert(declared.end(), {kMonotonicCst, kInteractionCst});
  given.merge(take_transform_settings(given, true, &declared));
  if (task_of(goal) == LossTask::kRegression) declared.push_back(kQuantile);
  if (goal.classes > 0) declared.push_back(kClassWeight), given.erase("class_weight");
  return BoostingConfig(std::move(given), goal).in_force();
}

std::unique_ptr<Fit> start_boosting(Context& context, Job job) {
  return std::make_unique<BoostingFit>(context, std::move(job));
}

BoostingFit::BoostingFit(Context& context, Job job, std::optional<Tuning> tuning,
                         const Model* resumed)
    : is_alone_(context.communicator().size() == 1), setup_(context, std::move(job)) {
  BoostingConfig& config = setup_.config;
  tuning_ = tuning ? std::move(*tuning) : config.needs_tuning() ? tune(context, setup_) : Tuning();
  config.set(tuning_.settings);
  Validation validation;
  if (setup_.job.validation) {
    validation = *setup_.job.validation;
  } else if (config.untuned().early_stopping) {
    validation = setup_.hold_out(context, tuning_.findings);
  }
  run_.emplace(context, setup_, config, setup_.job.training, validation, setup_.job.earlier.get(),
               resumed);
  if (!tuning_.known_calibration.empty() && config.untuned().id_feature == kNone) {
    const auto id = FeatureId(std::get<int64_t>(tuning_.findings.at("id_column")));
    const auto [set, rows] = setup_.split(context, setup_.job.training, {}).training;
    const std::vector<double> ids = read_ids(set, rows, booster().binning().schema, id);
    run_->remember(seen_ids(context.communicator(), id, ids));
  }
  findings_.emplace(context, setup_.job, *run_);
}

void BoostingFit::run() {
  while (!booster().finished()) {
    booster().step();
    setup_.job.progress(
        {booster().rounds_done(), booster().settings().rounds, booster().metrics()});
  }
}

// The trials' errors describe only a model that has all its rounds.
Model BoostingFit::model(bool is_final) const {
  Model model = run_->model();
  model.history.insert(tuning_.history.begin(), tuning_.history.end());
  if (is_final || is_alone_) model.calibration = run_->calibration(is_final);
  if (model.calibration.empty() && run_->booster().finished()) {
    model.calibration = tuning_.calibration;
    model.known_calibration = tuning_.known_calibration;
  }
  model.findings = tuning_.findings;
  findings_->record(model, is_final || is_alone_);
  return model;
}

BoostingCrossValidation::BoostingCrossValidation(Context& context, Job job,
                                                 std::span<const Validation> folds)
    : setup_(context, std::move(job)) {
  BoostingConfig& config = setup_.config;
  const double patience =
      config.untuned().early_stopping ? double(config.untuned().patience) : kInfinity;
  if (config.needs_tuning()) config.set(tune(context, setup_).settings);
  config.set({{"early_stopping", false}});
  folds_.emplace(context, setup_, config, setup_.job.training, folds, patience);
}

Model BoostingCrossValidation::model(size_t fold) const {
  const BoostingRun& run = folds_->runs().at(fold);
  Model model = run.model();
  model.calibration = run.calibration(true);
  return model;
}

}  // namespace sapwood::train
