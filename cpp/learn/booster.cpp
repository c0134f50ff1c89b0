#include "learn/booster.hpp"

#include <iterator>

#include "base/error.hpp"

namespace sapwood {

Booster::Booster(Context& context, BoostSettings settings, Binning binning, Classes classes,
                 LabelledRows training, std::optional<LabelledRows> validation, Device* device)
    : context_(context),
      settings_(std::move(settings)),
      binning_(std::move(binning)),
      classes_(std::move(classes)),
      targets_(context, training.targets, training.table.rows(), classes_.labels.size()),
      objective_(make_objective(context, targets_, classes_.labels.size())) {
  if (validation) {
    validation_targets_.emplace(context, validation->targets, validation->table.rows(),
                                classes_.labels.size());
  } else if (settings_.early_stopping) {
    fail("early stopping needs validation rows.");
  }
  const EngineInputs inputs{context,  binning_,       objective_,
                            targets_, training.table, validation ? &validation->table : nullptr};
  engine_ = device ? make_device_engine(*device, inputs) : make_cpu_engine(inputs);
  fitter_.emplace(inputs, settings_, *engine_);
}

bool Booster::finished() const {
  return rounds_done() == settings_.rounds ||
         (settings_.early_stopping && rounds_done() - best_rounds_ >= settings_.patience);
}

void Booster::step() {
  if (std::exchange(in_round_, true)) fail("training cannot go on after a round that failed.");
  const std::vector<Extent> extents = compute_gradients();
  std::vector<Tree> round;
  for (size_t output = 0; output < objective_.outputs(); ++output) {
    round.push_back(fitter_->fit(rounds_done(), output, extents[output]));
  }
  const auto figures = evaluate();

  std::move(round.begin(), round.end(), std::back_inserter(trees_));
  for (const auto& [name, value] : figures) history_[name].push_back(value);
  if (settings_.early_stopping) {
    const double value = figures[0].second * (settings_.metrics[0]->higher_is_better ? -1 : 1);
    if (best_rounds_ == 0 || value < best_value_) {
      best_rounds_ = rounds_done();
      best_value_ = value;
    }
  }
  in_round_ = false;
}

std::vector<Extent> Booster::compute_gradients() {
  std::vector<Extent> extents = engine_->compute_gradients();
  std::vector<int64_t> all;
  for (const Extent& own : extents) all.insert(all.end(), {own.g, own.h});
  context_.communicator().maximum(all);
  for (size_t k = 0; k < extents.size(); ++k) {
    extents[k] = {static_cast<uint32_t>(all[2 * k]), static_cast<uint32_t>(all[2 * k + 1])};
  }
  return extents;
}

// The validation figures come first.
std::vector<std::pair<std::string, double>> Booster::evaluate() {
  std::vector<std::pair<std::string, double>> figures;
  const auto score = [&](const char* prefix, RowSet rows, const Targets& targets) {
    const Scored scored{objective_.link, objective_.outputs(), engine_->scores(rows), targets};
    for (const Metric* metric : settings_.metrics) {
      figures.emplace_back(text(prefix, metric->name), metric->evaluate(context_, scored));
    }
  };
  if (validation_targets_) score("validation_", RowSet::kValidation, *validation_targets_);
  if (settings_.scores_training_rows) score("train_", RowSet::kTraining, targets_);
  return figures;
}

Model Booster::model() const {
  const size_t rounds = settings_.early_stopping ? best_rounds_ : rounds_done();
  return {.family = kBoostingFamily,
          .settings = settings_.in_force,
          .schema = binning_.schema,
          .classes = std::vector(classes_.labels.empty() ? 0 : 1, classes_),
          .link = objective_.link,
          .base_scores = objective_.base_scores,
          .trees = {trees_.data(), trees_.data() + rounds * objective_.outputs()},
          .history = history_};
}

}  // namespace sapwood
