#include "train/boosting_run.hpp"

#include "learn/target_statistics.hpp"
#include "model/file.hpp"
#include "table/empty_columns.hpp"
#include "train/cold_start.hpp"
#include "train/related_rows.hpp"
#include "train/setting_text.hpp"
#include "train/statistic_folds.hpp"

namespace sapwood::train {
namespace {

void require_alike(const TrainingSet& training, const TrainingSet& validation) {
  if (training.offsets.empty() != validation.offsets.empty()) {
    fail(training.name, " and ", validation.name, " must both have offsets, or neither.");
  }
  if (training.targets.size() != validation.targets.size()) {
    fail(validation.name, " has ", validation.targets.size(), " targets, but ", training.name,
         " has ", training.targets.size(), ".");
  }
  if (training.classifies() != validation.classifies() || !training.queries != !validation.queries)
    fail(validation.name, " must have targets, labels and queries as ", training.name, " has.");
}

void require_valid_targets(Context& context, TrainingSet& set, const LossSettings& loss) {
  require_indicators(set);
  const TargetRange range = loss.valid_targets();
  require_range(context, set, range.least, range.most,
                text(range.words, ", under loss='", loss.descriptor->name, "'"));
}

// A Dataset's, where the caller has left the booster's own at the defaults.
Parameters bin_settings(const Dataset& bins, const BoostingConfig& config) {
  const Parameters defaults = read_boost_settings({}, {}).in_force;
  for (const auto& [name, value] : bins.settings) {
    const Value& given = config.untuned().in_force.at(name);
    if (given != value && given != defaults.at(name))
      fail(name, " is not what the Dataset was binned with. Give it to the Dataset.");
  }
  return bins.settings;
}

void record_warm_start(const Parameters& earlier, Parameters& recorded) {
  if (earlier.contains(kOffsetSetting) != recorded.contains(kOffsetSetting))
    fail("warm_start needs an offset if the model was fitted with one, and only then.");
  for (const char* name : {"monotonic_cst", "interaction_cst", "quantile"}) {
    if (recorded.contains(name) && recorded[name] != value_of(earlier, name))
      fail("warm_start cannot add or change ", name, ": the earlier trees would not obey it.");
  }
  for (const char* name : {kFirstFormatSetting, kAveragedRoundsSetting}) {
    if (earlier.contains(name)) recorded[name] = earlier.at(name);
  }
}

// A column that has had no value so far is of no known kind, so validation rows may hold anything.
std::vector<bool> columns_of_any_kind(const Binning& binning) {
  std::vector<bool> is_empty = empty_columns(binning.schema);
  for (const BinnedColumn& column : binning.columns) is_empty[column.feature] = false;
  return is_empty;
}

// The rows that both masks select. `some` is not empty.
RowMask intersect(const RowMask& rows, RowMask some) {
  for (size_t row = 0; row < rows.size(); ++row) some[row] &= rows[row];
  return some;
}

TrainingSet reweighted(TrainingSet set, SharedArray<double> weights) {
  set.weights = std::move(weights);
  return set;
}

// The places, among the selected rows, of those whose id is not among the seen ones.
std::vector<RowId> new_ids(const Subset& subset, const Schema& schema, const SeenValues& seen) {
  const std::vector<double> ids = read_ids(subset.set, subset.rows, schema, seen.inputs.first);
  const auto is_seen = seen.evaluator(HostAddress{});
  std::vector<RowId> places;
  for (RowId place = 0; place < ids.size(); ++place) {
    if (is_seen(ids[place], kNaN)[0] == 0) places.push_back(place);
  }
  return places;
}

}  // namespace

TrainingSet without_held_out_weights(const TrainingSet& set, const Validation& validation) {
  const auto* hold_out = std::get_if<HoldOut>(&validation);
  const FoldMask* sides = hold_out ? &hold_out->sides : std::get_if<FoldMask>(&validation);
  if (!sides || sides->held_out_weights.empty()) return set;
  std::vector<double> rest(set.rows());
  for (size_t row = 0; row < rest.size(); ++row)
    rest[row] = set.weight(row) - sides->held_out_weights[row];
  return reweighted(set, std::move(rest));
}

BoostingSetup::BoostingSetup(Context& context, Job request)
    : job(std::move(request)),
      class_weighting(job, "", recorded),
      validation_mode(take_validation_mode(job, recorded)),
      config(std::move(job.settings), goal_of(job.training)) {
  TrainingSet& training = job.training;
  if (training.queries && (training.classifies() || training.targets.size() > 1))
    fail("queries need one target, and no labels.");
  if (job.earlier) config.follow(*job.earlier);
  if (training.bins) config.set(bin_settings(*training.bins, config));
  if (!training.offsets.empty()) recorded[kOffsetSetting] = true;
  require_valid_targets(context, training, config.untuned().loss);
  for (const std::string& warning : many_class_warnings(context.communicator(), training))
    job.warn(warning);
  if (job.validation) {
    require_alike(training, *job.validation);
    require_valid_targets(context, *job.validation, config.untuned().loss);
  }
  const bool is_linear = config.untuned().booster == BoosterKind::kLinear;
  transforms = {context,
                training,
                {.settings = config.transform_settings(),
                 .class_weights = class_weighting.weights(context.communicator(), training),
                 .monotonic_cst = config.monotonic_cst(),
                 .refusal = is_linear ? "booster='linear'" : "",
                 .earlier = job.earlier.get(),
                 .warn = job.warn}};
  transforms.record(recorded);
  if (job.validation) transforms.widen(context, *job.validation);
}

DataSplit BoostingSetup::split(Context& context, const TrainingSet& training,
                               const Validation& validation) const {
  Communicator& workers = context.communicator();
  const auto* fold = std::get_if<FoldMask>(&validation);
  const ClassWeights class_weights =
      class_weighting.weights(workers, training, fold ? fold->training : RowMask());
  const auto weighted = [&](const TrainingSet& set) {
    Subset subset{class_weights.apply(set), {}};
    subset.rows = weighted_rows(workers, subset.set);
    return subset;
  };
  DataSplit split{{}, weighted(training), {}};
  auto& [set, rows] = split.training;
  if (set.targets.size() == 1) split.classes = classes_in(workers, set, rows);
  for (const Target& target : set.targets) {
    if (set.targets.size() > 1 && set.classifies()) split.classes.push_back(target.classes);
  }

  if (const auto* other = std::get_if<TrainingSet>(&validation)) {
    split.validation = weighted(*other);
    return split;
  }
  const auto* hold_out = std::get_if<HoldOut>(&validation);
  if (!fold && !hold_out) return split;
  const FoldMask& sides = fold ? *fold : hold_out->sides;
  Subset& held = split.validation.emplace(set, intersect(rows, sides.held_out));
  rows = intersect(rows, sides.training);
  if (hold_out) held.set.groups = hold_out->groups, held.set.time = hold_out->time;
  if (!sides.held_out_weights.empty()) {
    set.weights = class_weights.apply(without_held_out_weights(training, validation)).weights;
    held.set.weights = class_weights.apply(reweighted(training, sides.held_out_weights)).weights;
  }
  if (count_rows(workers, set, rows) == 0 || count_rows(workers, set, held.rows) == 0)
    fail("cv gives a fold with a side whose rows all have weight 0.");
  return split;
}

HoldOut BoostingSetup::hold_out(Context& context, Parameters& findings) const {
  const BoostSettings& settings = config.untuned();
  const RowMask rows = split(context, job.training, {}).training.rows;
  const TrainingSet set =
      validation_mode == ValidationMode::kAuto
          ? with_related_rows(context, job.training, rows, settings.seed, findings, job.device)
          : job.training;
  findings["validation"] = validation_name(set, validation_mode);
  const FoldOptions one{settings.validation_fraction, 1, settings.seed};
  return {job.folds.empty() ? validation_folds(context, set, rows, one)[0]
                            : to_masks(job.folds.back(), set.rows()),
          set.groups, set.time};
}

std::shared_ptr<const Binning> BoostingSetup::binning_of_all_rows(Context& context,
                                                                  TableSource& source,
                                                                  const Schema& schema) const {
  if (!binning_)
    binning_ = binning_for(context, config.untuned(), source, schema, nullptr, job.device);
  return binning_;
}

std::shared_ptr<const Binning> BoostingSetup::final_binning(Context& context) const {
  if (job.training.bins || binning_) return binning_;
  const RowMask rows = split(context, job.training, {}).training.rows;
  const Schema& schema = transforms.schema();
  return binning_of_all_rows(context, *job.training.table->read(rows, schema), schema);
}

Calibration BoostingSetup::calibrate_trial(Context& context, HeldOutPredictions held) const {
  if (job.validation || held.folds.empty()) return {};
  if (!held.folds[0].set.bins) {  // each fold then had a schema of its own
    const auto [set, rows] = split(context, job.training, {}).training;
    const Schema schema = infer_schema(context.communicator(), set, rows);
    held.binning = binning_of_all_rows(context, *set.table->read(rows, schema), schema);
  }
  return transforms.narrow(calibrate(context, held));
}

BoostRows BoostingRun::Rows::borrow() const {
  BoostRows rows{{}, targets.raw(), {targets.offsets, targets.queries}};
  rows.features.source = source.get();
  rows.features.binned = bins ? bins->table.get() : nullptr;
  return rows;
}

BoostingRun::Rows BoostingRun::read(const Subset& subset, std::span<const Classes> classes,
                                    const Schema& schema, const std::vector<bool>& any_kind) const {
  const auto& [set, rows] = subset;
  return {code_targets(set, rows, classes),
          set.bins ? select_bins(context_, set.bins, rows) : nullptr,
          set.bins ? nullptr : set.table->read(rows, schema, any_kind)};
}

BoostingRun::BoostingRun(Context& context, const BoostingSetup& setup, const BoostingConfig& config,
                         const TrainingSet& training, const Validation& validation,
                         const Model* earlier, const Model* resumed)
    : context_(context), transforms_(setup.transforms), recorded_(setup.recorded) {
  const Job& job = setup.job;
  Communicator& workers = context.communicator();
  DataSplit split = setup.split(context, training, validation);
  const std::vector<Classes>& classes = earlier ? earlier->classes : split.classes;
  const bool holds_out_rows =
      std::holds_alternative<HoldOut>(validation) || std::holds_alternative<FoldMask>(validation);
  const bool has_all_rows = &training == &job.training && !holds_out_rows;
  const Schema schema = has_all_rows && !earlier
                            ? transforms_.schema()
                            : infer_schema(workers, split.training.set, split.training.rows,
                                           earlier ? &earlier->schema : nullptr);
  training_rows_ = split.training;
  training_ = read(split.training, classes, schema);

  BoostExtras custom;
  if (job.add_custom && config.may_use_custom_functions()) {
    std::optional<CodedTargets> held;
    if (const auto& other = split.validation) held = code_targets(other->set, other->rows, classes);
    job.add_custom(training_->targets, held ? &*held : nullptr, classes, custom);
  }
  Goal goal = goal_of(training);
  goal.classes = classes.empty() ? 0 : classes[0].labels.size();
  BoostSettings settings = config.resolve(goal, schema.input_count(), std::move(custom), recorded_);

  if (earlier) {
    record_warm_start(earlier->settings, recorded_);
    const double rows = double(workers.exclusive_scan(training_->targets.rows()).all);
    if (const double counted = counted_rows(*earlier); counted != 0 && counted != rows) {
      job.warn(
          "warm_start has other rows than those that the model's category statistics came from. "
          "Any old rows among them will see their own targets, and overfit.");
    }
  }

  transforms_.extend_signs(settings.extras.monotone);

  std::optional<Model> start;
  if (const Model* given = resumed ? resumed : earlier)
    start = transforms_.widen(without_cold_start(*given));
  BoostData data{nullptr, classes, training_->borrow(), {}, start ? &*start : nullptr};
  if (settings.category_statistics) {
    data.training.extras.folds =
        statistic_folds(context, split.training.set, split.training.rows, settings.seed);
  }
  TableSource* source = training_->source.get();
  if (training.bins) {
    data.binning = training.bins->binning;
  } else if (has_all_rows && !data.earlier) {
    data.binning = setup.binning_of_all_rows(context, *source, schema);
  } else {
    data.binning = binning_for(context, settings, *source, schema, data.earlier, job.device);
  }
  // A trial's sample has only the bins of its ids, and its model is never served.
  const FeatureId id = training.bins && &training != &job.training ? kNone : settings.id_feature;
  if (id != kNone) {
    seen_ = seen_ids(workers, id,
                     read_ids(split.training.set, split.training.rows, data.binning->schema, id));
    if (earlier)
      seen_ = ids_for_warm_start(*earlier, std::move(*seen_), settings.cold_start_rounds);
  }
  if (split.validation) {
    validation_ = read(*split.validation, classes, schema, columns_of_any_kind(*data.binning));
    data.validation = validation_->borrow();
    if (seen_) data.new_ids = new_ids(*split.validation, data.binning->schema, *seen_);
    held_out_ = {{{split.validation->set, split.validation->rows, {}}}, data.binning, job.device};
    held_out_.seeks_related_rows = job.validation && setup.validation_mode == ValidationMode::kAuto;
  }
  booster_.emplace(context, std::move(settings), std::move(data), job.device);
}

void BoostingRun::add_predictions(HeldOutPredictions& held) const {
  if (!validation_) return;
  HeldOutPredictions::Fold fold = held_out_.folds[0];
  fold.predicted = booster_->validation_predictions();
  const bool differs = fold.predicted.size() != validation_->targets.values.size();
  if (context_.communicator().allreduce_sum(differs) > 0) return;
  held.folds.push_back(std::move(fold));
  held.binning = held_out_.binning, held.device = held_out_.device;
  held.predicts_middle = !booster_->settings().loss.descriptor->uses("quantile");
  held.seeks_related_rows = held_out_.seeks_related_rows;
}

Calibration BoostingRun::calibration(bool fits_scale) const {
  HeldOutPredictions held;
  add_predictions(held);
  if (!fits_scale) held.binning = nullptr;
  return transforms_.narrow(calibrate(context_, held));
}

Model BoostingRun::model() const {
  Model model = transforms_.narrow(booster_->model());
  model.settings.insert(recorded_.begin(), recorded_.end());
  if (!seen_) return model;
  return with_cold_start(std::move(model), *seen_, booster_->settings().cold_start_rounds);
}

}  // namespace sapwood::train
