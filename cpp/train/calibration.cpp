#include "train/calibration.hpp"

#include <deque>

#include "base/radix_sort.hpp"
#include "base/random.hpp"
#include "learn/device.hpp"
#include "model/fields.hpp"
#include "model/file.hpp"
#include "train/error_bands.hpp"
#include "train/error_scale.hpp"
#include "train/input_transforms.hpp"
#include "train/related_rows.hpp"
#include "train/setting_text.hpp"

namespace sapwood::train {
namespace {

constexpr size_t kScaleBins = 64;

// So that a weight, as a share of the largest, can be squared, and held in a float.
constexpr double kMinWeight = 1e-30;

// A larger error, from a fit that has diverged, could overflow when it is scaled and widened.
constexpr double kMaxError = 1e250;

// The rows of one time share a period.
std::vector<uint32_t> periods_of(std::span<const uint32_t> times) {
  std::vector<uint32_t> sorted(times.begin(), times.end()), periods;
  radix_sort(sorted, [](uint32_t time) { return uint64_t{time}; });
  std::vector<uint32_t> starts;
  for (size_t period = 1; period < kPeriods && !sorted.empty(); ++period)
    starts.push_back(sorted[period * sorted.size() / kPeriods]);
  for (const uint32_t time : times)
    periods.push_back(uint32_t(std::ranges::upper_bound(starts, time) - starts.begin()));
  return periods;
}

// The rows of each fold in turn, and within a fold those of each worker.
HeldOutErrors gather_errors(Communicator& workers, const HeldOutPredictions& held) {
  const size_t targets = held.folds[0].set.targets.size();
  std::vector<std::vector<double>> predicted(targets), errors(targets);
  std::vector<double> weights;
  std::vector<uint32_t> groups, times;
  for (const HeldOutPredictions::Fold& fold : held.folds) {
    const TrainingSet set = gather_targets(workers, select_targets(fold.set, fold.rows));
    const SharedArray<double> all = gather(workers, fold.predicted);
    for (size_t row = 0; row < set.rows(); ++row) {
      for (size_t k = 0; k < targets; ++k) {
        predicted[k].push_back(all[row * targets + k]);
        errors[k].push_back(set.targets[k].values[row] - predicted[k].back());
      }
      weights.push_back(set.weight(row));
      if (set.groups) groups.push_back((*set.groups)[row]);
      if (set.time) times.push_back((*set.time)[row]);
    }
  }
  const double heaviest = std::ranges::max(weights);
  for (double& weight : weights) weight = std::max(weight / heaviest, kMinWeight);
  HeldOutErrors gathered{{}, std::move(weights), numbered_as_seen(groups), periods_of(times)};
  for (size_t k = 0; k < targets; ++k)
    gathered.targets.push_back({std::move(predicted[k]), std::move(errors[k])});
  return gathered;
}

RowMask finite_rows(const HeldOutErrors& all) {
  RowMask rows(all.rows(), 1);
  for (const TargetErrors& target : all.targets) {
    for (size_t row = 0; row < rows.size(); ++row)
      rows[row] &= std::abs(target.errors[row]) < kMaxError;
  }
  return rows;
}

// Leaves about this fraction of the selected rows.
RowMask sample_of(RowMask rows, double fraction) {
  const RowSample sample = row_sample(random_key(0, Purpose::kIntervalScale), fraction);
  for (RowId row = 0; row < rows.size(); ++row) rows[row] &= sample.draws(row);
  return rows;
}

// They have been read once, so only a column that the model ignores can be of another kind.
std::unique_ptr<TableSource> read_predicted_rows(const TrainingSet& set, const RowMask& rows,
                                                 const Schema& schema) {
  return set.table->read(rows, schema, std::vector(schema.features.size(), true));
}

BinTable gather_rows(Context& context, const HeldOutPredictions& held, const TrainingSet& set,
                     const RowMask& rows) {
  if (set.bins) return gather_table(context, *select_bins(context, set.bins, rows)->table);
  const auto source = read_predicted_rows(set, rows, held.binning->schema);
  return gather_table(context, bins_on_host(context, *source, *held.binning, held.device));
}

// The bins of the `sampled` rows, which are numbered as gather_errors gives them.
BinTable gather_bins(Context& context, const HeldOutPredictions& held, const RowMask& sampled) {
  std::deque<BinTable> tables;
  std::deque<std::vector<RowId>> every_row;
  std::vector<BinTable::Selection> parts;
  size_t first = 0;
  for (const auto& [set, rows, predicted] : held.folds) {
    const std::vector<RowId> own = selected_rows(rows, set.rows());
    const auto [before, all] = context.communicator().exclusive_scan(own.size());
    RowMask mask(set.rows());
    for (size_t i = 0; i < own.size(); ++i) mask[own[i]] = sampled[first + before + i];
    first += all;
    const BinTable& table = tables.emplace_back(gather_rows(context, held, set, mask));
    parts.push_back({&table, every_row.emplace_back(selected_rows({}, table.rows()))});
  }
  return {context, parts};
}

// Gives the rows any groups or time that their errors clearly show, and returns whether it did.
bool find_related_errors(Context& context, HeldOutErrors& held, const Dataset& bins) {
  TrainingSet set{"", nullptr, std::make_shared<Dataset>(bins), {}};
  for (const TargetErrors& target : held.targets) set.targets.push_back({"", target.errors});
  const RelatedRows found = find_related_rows(context, set, 0);
  if (found.groups && found.groups->is_clear)
    held.groups = numbered_as_seen(found.groups->numbers.of_row);
  if (found.order && found.order->is_clear()) {
    std::vector<uint32_t> times = selected_rows({}, held.rows());
    if (found.order->follows_dates()) {
      const ColumnId dates = column_of(*bins.binning, found.order->column);
      std::ranges::copy(bins_of(*bins.table, dates), times.begin());
    }
    held.periods = periods_of(times);
  }
  return held.are_related();
}

// From a sample of the `finite` rows and their bins. It is empty if those show nothing more than
// the errors alone. Each worker does the same work, which is quicker than sharing so little.
Calibration calibrate_on_inputs(Context& context, const HeldOutPredictions& held,
                                const HeldOutErrors& all, const RowMask& finite) {
  const auto count = static_cast<size_t>(std::ranges::count(finite, 1));
  if (!held.binning || count < kMinScaleRows) return {};
  const size_t most = max_scale_rows(*held.binning, all.targets.size());
  const RowMask sampled = sample_of(finite, double(most) / double(count));
  HeldOutErrors sample = select(all, sampled);
  const auto table = std::make_shared<BinTable>(gather_bins(context, held, sampled));
  const auto& dataset = held.folds[0].set.bins;
  const auto binning = dataset ? dataset->binning : held.binning;

  Context::Options options = context.options();
  options.communicator = nullptr;
  Context alone(std::move(options));
  const bool found_related = held.seeks_related_rows && !sample.are_related() &&
                             find_related_errors(alone, sample, {{}, binning, table, {}});
  FrozenModel scale = fit_error_scale(alone, sample, std::move(*table), binning);
  if (!scale && !found_related) return {};
  return {error_bands(sample, held.predicts_middle), std::move(scale)};
}

}  // namespace

Calibration calibrate(Context& context, const HeldOutPredictions& held) {
  if (held.folds.empty()) return {};
  const HeldOutErrors all = gather_errors(context.communicator(), held);
  const RowMask finite = finite_rows(all);
  if (std::ranges::max(finite) == 0) return {};
  const Calibration on_inputs = calibrate_on_inputs(context, held, all, finite);
  if (!on_inputs.empty()) return on_inputs;
  return {error_bands(select(all, finite), held.predicts_middle)};
}

std::shared_ptr<const Binning> binning_for_scale(Context& context, TableSource& source,
                                                 const Schema& schema, Device* device) {
  // As for a warm start, which keeps the origins.
  const std::vector<std::vector<double>> no_cuts_needed(schema.features.size());
  return std::make_shared<Binning>(choose_binning(
      context, source, schema, {.max_bins = kScaleBins, .needed = no_cuts_needed}, device));
}

Model calibrated(Context& context, const Model& model, TrainingSet set,
                 const SharedArray<double>& predicted, Device* device) {
  if (predicted.size() != set.rows() * set.targets.size() || set.targets.size() != model.outputs())
    fail("y has ", set.targets.size(), " column(s), but the model predicts ", model.outputs(), ".");
  if (!set.weights.empty() && std::ranges::max(set.weights) == 0)
    fail("calibrate needs some rows whose weight is not 0.");
  const RowMask rows = weighted_rows(context.communicator(), set);
  std::vector<double> kept;
  for (size_t i = 0; i < predicted.size(); ++i) {
    if (selects(rows, i / model.outputs())) kept.push_back(predicted[i]);
  }
  const InputTransforms transforms(model);
  transforms.widen(context, set);
  const auto source = read_predicted_rows(set, rows, transforms.schema());
  const Value loss = value_of(model.settings, "loss");
  const HeldOutPredictions held{
      .folds = {{set, rows, std::move(kept)}},
      .binning = binning_for_scale(context, *source, transforms.schema(), device),
      .device = device,
      .predicts_middle = !is_word(loss, "quantile") && !is_word(loss, "expectile"),
      .seeks_related_rows = !is_word(value_of(model.settings, "validation"), "shuffle")};
  Model copy = model;
  copy.calibration = transforms.narrow(calibrate(context, held));
  copy.known_calibration = {};
  return copy;
}

FrozenModel known_id_indicator(const Model& model) {
  const std::vector<SeenValues> seen = model.derived.all_of_kind<SeenValues>();
  if (model.known_calibration.empty() || seen.empty()) return nullptr;
  Model indicator;
  indicator.schema = model.schema;
  indicator.derived.add(seen[0]);
  indicator.base_scores = {0};
  constexpr double kNew[] = {0}, kKnown[] = {1}, kBetween[] = {0.5};
  Tree& stump = indicator.trees.emplace_back(0, 1);
  stump.add_node({2, 2}, kNew);
  stump.branch(2, 0);
  stump.add_rule(FeatureId(model.schema.features.size()), RuleKind::kThresholds, kBetween);
  stump.add_node({1, 1}, kNew);
  stump.add_node({1, 1}, kKnown);
  return freeze(std::move(indicator));
}

void write(ByteWriter& out, const Calibration& calibration) {
  write(out, calibration.bands);
  out.string(calibration.scale ? to_bytes(*calibration.scale) : "");
}

Calibration read_calibration(ByteReader& in) {
  Calibration calibration{read_error_bands(in)};
  if (const std::string scale = in.string(); !scale.empty()) calibration.scale = from_bytes(scale);
  return calibration;
}

}  // namespace sapwood::train
