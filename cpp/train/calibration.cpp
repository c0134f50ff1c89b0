#include "train/calibration.hpp"

#include "learn/device.hpp"
#include "model/fields.hpp"
#include "model/file.hpp"
#include "serve/inputs.hpp"
#include "train/error_bands.hpp"

namespace sapwood::train {
namespace {

constexpr size_t kScaleBins = 64;

}  // namespace

Calibration calibrate(Context& context, const HeldOutPredictions& held) {
  Communicator& workers = context.communicator();
  std::vector<std::vector<HeldOutError>> by_output;
  for (const auto& [set, rows, own] : held.folds) {
    const TrainingSet all = gather_targets(workers, select_targets(set, rows));
    const SharedArray<double> predicted = gather(workers, own);
    by_output.resize(all.targets.size());
    for (size_t i = 0; i < predicted.size(); ++i) {
      const size_t row = i / by_output.size(), k = i % by_output.size();
      const double error = all.targets[k].values[row] - predicted[i];
      if (std::isfinite(error)) by_output[k].push_back({predicted[i], error, all.weight(row)});
    }
  }
  Calibration calibration;
  for (uint32_t k = 0; k < by_output.size(); ++k) {
    if (by_output[k].empty()) return {};
    std::ranges::move(error_bands(by_output[k], k), std::back_inserter(calibration.bands));
  }
  return calibration;
}

std::shared_ptr<const Binning> binning_for_scale(Context& context, TableSource& source,
                                                 const Schema& schema, Device* device) {
  // As for a warm start, which keeps the origins.
  const std::vector<std::vector<double>> no_cuts_needed(schema.features.size());
  return std::make_shared<Binning>(choose_binning(
      context, source, schema, {.max_bins = kScaleBins, .needed = no_cuts_needed}, device));
}

Model calibrated(Context& context, const Model& model, const TrainingSet& set,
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
  const auto source = set.table->read(rows, model.schema, empty_columns(model));
  Model copy = model;
  copy.known_calibration = {};
  copy.calibration = calibrate(context, {{{set, rows, std::move(kept)}},
                                         binning_for_scale(context, *source, model.schema, device),
                                         device});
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
