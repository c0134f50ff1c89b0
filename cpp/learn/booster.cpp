#include "learn/booster.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/fixed_sum.hpp"
#include "learn/stored_trees.hpp"

namespace sapwood {
namespace {

bool same_bins(const Binning& a, const Binning& b) {
  const auto bins = [](const BinnedColumn& x) { return std::tie(x.feature, x.cuts, x.levels); };
  return a.schema == b.schema && std::ranges::equal(a.columns, b.columns, {}, bins, bins);
}

// Throws if the settings cannot be used with this data, device or number of workers.
void check_supported(Context& context, const BoostSettings& settings, const BoostData& data,
                     const Device* device) {
  if (settings.early_stopping && !data.validation) fail("early stopping needs validation rows.");
  if (const BinTable* binned = data.validation ? data.validation->features.binned : nullptr) {
    if (!data.training.features.binned || !same_bins(binned->binning(), *data.binning)) {
      fail(
          "X_val is a Dataset, so X must be one too, and X_val must be made with it as its "
          "reference.");
    }
  }
  if (settings.uses_bins()) return;
  const std::string what =
      settings.booster == BoosterKind::kLinear
          ? "booster='linear'"
          : text("split_method='", std::get<std::string>(settings.in_force.at("split_method")),
                 "'");
  if (device) fail(what, " cannot train on device='cuda'. Use device='cpu'.");
  if (context.communicator().size() > 1) fail(what, " cannot train across several workers.");
  if (data.training.features.binned)
    fail(what, " needs the values, and a Dataset has only bins. Pass the table itself.");
}

// Whether any query, on any worker, has rows of different relevance.
bool has_pair(Context& context, const Queries& queries) {
  bool found = false;
  for (size_t query = 0; query < queries.size() && !found; ++query) {
    const auto entries = queries.entries(query);
    found = std::ranges::any_of(entries, [&](Queries::Entry entry) {
      return queries.member(entry).relevance != queries.member(entries[0]).relevance;
    });
  }
  return context.communicator().allreduce_sum(found) > 0;
}

void check_crosses(const BoostExtras& extras, const Schema& schema) {
  for (const Cross& cross : extras.crosses) {
    for (const FeatureId id : cross.inputs.list()) {
      if (schema.features[id].kind != ColumnKind::kNumber)
        fail("cross_features has column '", schema.name(id), "', which does not hold numbers.");
      if (!extras.monotone.empty() && extras.monotone[id] != 0)
        fail("cross_features has column '", schema.name(id), "', which monotonic_cst constrains.");
    }
  }
}

void check_monotone(const BoostSettings& settings, const Schema& schema) {
  const BoostExtras& extras = settings.extras;
  if (extras.monotone.empty()) return;
  if (extras.monotone.size() != schema.features.size())
    fail("monotonic_cst does not match the columns.");
  for (size_t i = 0; i < extras.monotone.size(); ++i) {
    const Feature& feature = schema.features[i];
    if (extras.monotone[i] == 0) continue;
    if (feature.splits_by_subset())
      fail("monotonic_cst constrains column '", feature.name, "', whose categories have no order.");
    if (feature.ordered && settings.booster == BoosterKind::kLinear) {
      fail("monotonic_cst constrains column '", feature.name,
           "', but booster='linear' gives each category a term of its own. Pass it as numbers.");
    }
  }
}

// Whether `schema` is `earlier`, apart from new levels at the end of a feature's list.
bool extends(const Schema& schema, const Schema& earlier) {
  if (schema.features.size() != earlier.features.size()) return false;
  for (FeatureId id = 0; id < schema.features.size(); ++id) {
    const Feature &now = schema.features[id], &then = earlier.features[id];
    if (schema.name(id) != earlier.name(id) || now.kind != then.kind || now.origin != then.origin ||
        now.ordered != then.ordered ||
        std::ranges::mismatch(then.levels, now.levels).in1 != then.levels.end()) {
      return false;
    }
  }
  return true;
}

void check_warm_start(const Model& earlier, const BoostSettings& settings, const Schema& schema) {
  if (earlier.family != kBoostingFamily || !extends(schema, earlier.schema))
    fail("warm_start cannot go on: the columns or their categories are not those of the model.");
  for (FeatureId id = 0; id < schema.features.size(); ++id) {
    const Feature& now = schema.features[id];
    const size_t known = earlier.schema.features[id].levels.size();
    if (now.ordered && now.levels.size() > known) {
      fail(
          "warm_start cannot go on: column '", now.name, "' holds '", now.levels[known],
          "', which has no place in the model's order of categories. Declare it in the first fit.");
    }
  }
  if (earlier.slopes.empty() == (settings.booster == BoosterKind::kLinear)) {
    fail("warm_start cannot change booster between 'linear' and trees.");
  }
  const size_t width = settings.vector_leaves ? earlier.outputs() : 1;
  if (std::ranges::any_of(earlier.trees, [&](const Tree& tree) { return tree.width() != width; }))
    fail("warm_start cannot change multi_strategy: the model's trees are of the other kind.");
  if (!settings.category_statistics && !earlier.derived.all_of_kind<TargetStatistics>().empty()) {
    fail("warm_start cannot go on without category_statistics, which the model uses.");
  }
  const auto is_changed = [&](const char* name, const Value& if_absent = {}) {
    const auto before = earlier.settings.find(name);
    return settings.in_force.at(name) !=
           (before == earlier.settings.end() ? if_absent : before->second);
  };
  for (const char* name : {"id_feature", "cold_start_rounds"}) {
    if (is_changed(name))
      fail("warm_start cannot add or change ", name, ": the earlier trees would not obey it.");
  }
  if (is_changed("cross_features", false)) fail("warm_start cannot change cross_features.");
  if (is_changed("blend") && !settings.extras.blend.empty())
    fail("warm_start cannot add or change blend. With None, it boosts the model as a whole.");
  if (rounds_of(earlier) > settings.rounds) {
    fail("n_estimators is ", settings.rounds, ", but with warm_start it must be at least the ",
         rounds_of(earlier), " rounds that the model has.");
  }
}

// A warm start keeps the huber_delta that the first fit picked, so that the loss stays the same.
LossSettings warm_start_loss(const Model* earlier, LossSettings loss) {
  if (!earlier || loss.parameters[0] != kAutoParameter) return loss;
  const auto found = earlier->settings.find("huber_delta");
  const double* delta =
      found == earlier->settings.end() ? nullptr : std::get_if<double>(&found->second);
  if (delta && *delta > 0) loss.parameters = {*delta};
  return loss;
}

// The default min_samples_leaf: `usual`, or a tenth of the rows if that is less. A weighted
// classifier counts Kish's effective sample size, so that a rare, heavy class can have a leaf.
int64_t min_leaf_rows_for(Context& context, const Targets& targets, Goal goal, int64_t usual) {
  constexpr double kTinyTable = 40;
  auto rows = static_cast<double>(targets.total_rows());
  if (goal.classes > 0 && targets.weighted()) {
    const double squares = fixed_sum(context, targets.rows(), [&](size_t row) {
      return targets.weight(row) * targets.weight(row);
    });
    rows = std::round(targets.total_weight() * targets.total_weight() / squares);
  }
  return rows < kTinyTable ? 1 : std::min(static_cast<int64_t>(rows / 10), usual);
}

}  // namespace

std::shared_ptr<const Binning> binning_for(Context& context, const BoostSettings& settings,
                                           TableSource& source, Schema schema, const Model* earlier,
                                           Device* device) {
  BinOptions options = settings.uses_bins() ? settings.bins : BinOptions{};
  std::vector<std::vector<double>> needs;
  if (earlier) {
    for (size_t i = 0; i < std::min(schema.features.size(), earlier->schema.features.size()); ++i) {
      schema.set_origin(i, earlier->schema.features[i].origin);
    }
    check_warm_start(*earlier, settings, schema);
    options.needed = needs = needs_of(*earlier, settings.uses_bins());
  }
  return std::make_shared<Binning>(
      choose_binning(context, source, std::move(schema), options, device));
}

size_t rounds_of(const Model& model) {
  const auto found = model.settings.find(kRoundsSetting);
  const int64_t* noted =
      found == model.settings.end() ? nullptr : std::get_if<int64_t>(&found->second);
  return noted && !model.slopes.empty() ? static_cast<size_t>(*noted)
                                        : model.trees.size() / model.trees_per_round();
}

Booster::Booster(Context& context, BoostSettings settings, BoostData data, Device* device)
    : context_(context),
      settings_(std::move(settings)),
      binning_(data.binning),
      classes_(data.classes),
      targets_(context, data.training.targets, data.training.features.rows(), settings_.loss.goal,
               data.training.extras),
      objective_(make_objective(context, targets_, warm_start_loss(data.earlier, settings_.loss),
                                data.earlier)) {
  check_supported(context, settings_, data, device);
  check_monotone(settings_, binning_->schema);
  check_crosses(settings_.extras, binning_->schema);
  if (data.earlier) check_warm_start(*data.earlier, settings_, binning_->schema);
  if (settings_.picks_min_leaf_rows && settings_.booster != BoosterKind::kLinear) {
    int64_t& least = settings_.growth.min_leaf_rows;
    least = min_leaf_rows_for(context, targets_, settings_.loss.goal, least);
    settings_.in_force["min_samples_leaf"] = least;
  }
  if (const auto& rows = data.validation) {
    check_domain(context, objective_,
                 validation_targets_.emplace(context, rows->targets, rows->features.rows(),
                                             settings_.loss.goal, rows->extras),
                 "y_val");
  }
  if (settings_.loss.goal.ranks && !objective_.custom) {
    if (!has_pair(context, targets_.queries())) {
      fail(
          "no query of the training rows has two rows of different relevance, so there is no order "
          "to learn. Give the rows that are ranked together the same qid.");
    }
    if (settings_.early_stopping && !has_pair(context, validation_targets_->queries())) {
      fail(
          "no query of the validation rows has two rows of different relevance, so early stopping "
          "cannot tell the rounds apart. Validate on more queries, or set early_stopping=False.");
    }
  }
  const EngineInputs given{context,
                           *binning_,
                           objective_,
                           targets_,
                           data.training.features,
                           data.validation ? data.validation->features : Features{}};
  if (settings_.category_statistics || !settings_.extras.crosses.empty())
    derived_ = std::make_unique<DerivedTable>(given, settings_, data.earlier, device);
  const RoundInputs inputs{derived_ ? derived_->widened(given) : given,
                           settings_,
                           data.validation ? &*validation_targets_ : nullptr,
                           data.earlier,
                           device,
                           derived_.get()};
  new_ids_ = std::move(data.new_ids);
  has_new_ids_ =
      settings_.id_feature != kNone && context.communicator().allreduce_sum(!new_ids_.empty()) > 0;
  const size_t earlier_rounds = data.earlier ? rounds_of(*data.earlier) : 0;
  if (has_new_ids_ && earlier_rounds > settings_.cold_start_rounds) {
    Model cold = *data.earlier;
    const size_t kept = settings_.cold_start_rounds * cold.trees_per_round();
    cold.trees.erase(cold.trees.begin() + ptrdiff_t(kept), cold.trees.end());
    RoundInputs shorter = inputs;
    shorter.earlier = &cold;
    rounds_ = make_tree_rounds(shorter);
    update_served_scores(0);
    rounds_.reset();
  }
  rounds_ =
      (settings_.booster == BoosterKind::kLinear ? make_linear_rounds : make_tree_rounds)(inputs);
  update_served_scores(earlier_rounds);
  if (!data.earlier) return;
  rounds_done_ = earlier_rounds;
  history_ = data.earlier->history;
  // The tuner's curves do not describe this model's rounds.
  std::erase_if(history_, [](const auto& each) { return each.first.starts_with("trial_"); });
  for (auto& [name, values] : history_) values.resize(rounds_done_, kNaN);
  if (settings_.early_stopping) metrics_ = evaluate();
  settings_.early_stopping ? note_if_best() : keep_scores();
}

bool Booster::finished() const {
  return rounds_done_ == settings_.rounds ||
         (settings_.early_stopping && rounds_done_ - best_rounds_ >= settings_.patience);
}

void Booster::step() {
  if (std::exchange(in_round_, true)) fail("training cannot go on after a round that failed.");
  rounds_->try_round(rounds_done_);
  update_served_scores(rounds_done_ + 1);
  metrics_ = evaluate();
  rounds_->keep_round();
  ++rounds_done_;
  log();
  settings_.early_stopping ? note_if_best() : keep_scores();
  in_round_ = false;
}

// A metric has NaN for the rounds of a fit that did not log it.
void Booster::log() {
  for (const auto& [name, value] : metrics_) {
    history_[name].resize(rounds_done_, kNaN);
    history_[name].back() = value;
  }
  for (auto& [name, values] : history_) values.resize(rounds_done_, kNaN);
}

void Booster::note_if_best() {
  const double value = metrics_[0].second * (settings_.metrics[0].higher_is_better ? -1 : 1);
  if (best_rounds_ > 0 && !(value < best_value_ || (std::isnan(best_value_) && !std::isnan(value))))
    return;
  best_rounds_ = rounds_done_;
  best_value_ = value;
  rounds_->mark_best();
  keep_scores();
}

bool Booster::is_validated_regressor() const {
  return validation_targets_ && classes_.empty() && !settings_.loss.goal.ranks;
}

// The validation scores calibrate a regressor's intervals.
void Booster::keep_scores() {
  if (is_validated_regressor() && !has_pinned_scores_) copy_scores();
}

void Booster::pin_scores() {
  has_pinned_scores_ = true;
  copy_scores();
}

void Booster::copy_scores() {
  if (DeviceScores* on_device = device_scores(RowSet::kValidation, *validation_targets_))
    return on_device->keep();
  const auto latest = scores(RowSet::kValidation);
  kept_scores_.assign(latest.begin(), latest.end());
}

std::vector<double> Booster::kept_scores() const {
  const DeviceScores* on_device = device_scores(RowSet::kValidation, *validation_targets_);
  return on_device ? on_device->kept() : kept_scores_;
}

std::vector<double> Booster::validation_predictions() const {
  if (!is_validated_regressor()) return {};
  const std::vector<double> kept = kept_scores();
  if (kept.empty()) return {};
  return MetricInputs{objective_.link, objective_.outputs(), kept, *validation_targets_}.linked(
      context_);
}

DeviceScores* Booster::device_scores(RowSet rows, const Targets& targets) const {
  const bool is_adjusted = rows == RowSet::kValidation && has_new_ids_;
  return is_adjusted ? nullptr : rounds_->device_scores(rows, targets);
}

std::span<const double> Booster::scores(RowSet rows) {
  return rows == RowSet::kValidation && has_new_ids_ ? served_scores_ : rounds_->scores(rows);
}

// The engine adds every tree to every row, but rows with a new id keep the scores that they had
// after the cold-start rounds.
void Booster::update_served_scores(size_t rounds) {
  if (!has_new_ids_) return;
  const auto latest = rounds_->scores(RowSet::kValidation);
  const std::vector<double> before = std::exchange(served_scores_, {latest.begin(), latest.end()});
  if (rounds <= settings_.cold_start_rounds) return;
  for (size_t first = 0; first < before.size(); first += validation_targets_->rows()) {
    for (const RowId row : new_ids_) served_scores_[first + row] = before[first + row];
  }
}

MetricValues Booster::evaluate() {
  MetricValues values;
  const auto score = [&](const char* prefix, RowSet rows, const Targets& targets) {
    DeviceScores* on_device = device_scores(rows, targets);
    const MetricInputs scored{.link = objective_.link,
                              .outputs = objective_.outputs(),
                              .scores = on_device ? std::span<const double>() : scores(rows),
                              .targets = targets,
                              .parameters = objective_.parameters,
                              .rows = rows,
                              .on_device = on_device};
    for (const Metric& metric : settings_.metrics) {
      values.emplace_back(text(prefix, metric.name), metric.evaluate(context_, scored));
    }
  };
  if (validation_targets_) score("validation_", RowSet::kValidation, *validation_targets_);
  if (settings_.scores_training_rows) score("train_", RowSet::kTraining, targets_);
  return values;
}

Model Booster::model() const {
  Model model{.family = kBoostingFamily,
              .settings = settings_.in_force,
              .schema = binning_->schema,
              .classes = classes_,
              .link = objective_.link,
              .base_scores = objective_.base_scores,
              .trees = {},
              .history = history_};
  if (derived_) model.derived = derived_->derived();
  const bool best = best_rounds_ > 0;
  rounds_->fill(model, best);
  if (objective_.descriptor->uses("huber_delta"))
    model.settings["huber_delta"] = objective_.parameters[0];
  if (settings_.booster == BoosterKind::kLinear) {
    model.settings[kRoundsSetting] = static_cast<int64_t>(best ? best_rounds_ : rounds_done_);
  }
  return model;
}

}  // namespace sapwood
