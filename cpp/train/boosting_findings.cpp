#include "train/boosting_findings.hpp"

#include "learn/device.hpp"
#include "train/constant_score.hpp"
#include "train/leak_check.hpp"
#include "train/residual_table.hpp"
#include "train/setting_text.hpp"

namespace sapwood::train {
namespace {

constexpr size_t kMaxListedWidth = 10'000;  // a wider table's constant columns are not listed

// A column has no bins if they would all be one. Empty columns are among these.
std::vector<FeatureId> constant_columns(const Booster& booster, const Schema& schema) {
  std::vector<FeatureId> ids;
  if (schema.features.size() > kMaxListedWidth || booster.settings().bins.least_rows > 1)
    return ids;
  for (FeatureId id = 0; id < schema.features.size(); ++id) {
    const bool has_bins = column_of(booster.binning(), id) != kNone;
    if (!has_bins && schema.features[id].kind != ColumnKind::kFreeText) ids.push_back(id);
  }
  return ids;
}

}  // namespace

BoostingFindings::BoostingFindings(Context& context, const Job& job, const BoostingRun& run)
    : context_(context), run_(run), device_(job.device) {
  const Booster& booster = run.booster();
  if (const auto& held_out = booster.validation_targets()) {
    fixed_ = {{"held_out_rows", held_out->total_rows()},
              {"folds", int64_t{1}},
              {"metric", booster.settings().metrics[0].name}};
    if (job.validation) fixed_["validation"] = "X_val";
    if (const auto score = constant_score(context, booster)) fixed_["constant_score"] = *score;
  }
}

void BoostingFindings::record(Model& model, bool checks_for_leak) const {
  const Booster& booster = run_.booster();
  Parameters& findings = model.findings;
  if (booster.validation_targets()) {
    for (const char* name : {"score", "constant_score", "known_score", "shuffled_score"})
      findings.erase(name);
    const auto curve = model.history.find("validation_" + booster.settings().metrics[0].name);
    const size_t rounds = rounds_of(model);
    if (curve != model.history.end() && rounds > 0 && !std::isnan(curve->second[rounds - 1]))
      findings["score"] = curve->second[rounds - 1];
  }
  for (const auto& [name, value] : fixed_) findings[name] = value;
  if (const std::vector<FeatureId> ids = constant_columns(booster, model.schema); !ids.empty())
    findings["constant_columns"] = format_integers(ids);
  if (!checks_for_leak) return;

  const CodedTargets& targets = run_.training_targets();
  if (std::vector<FeatureId> suspects = leak_suspects(model, targets.count);
      suspects != suspects_) {
    const auto read = [&](FeatureId id, std::span<const RowId> some) {
      return read_bins(id, some);
    };
    leak_ = find_leak(context_.communicator(), model, suspects, targets, read);
    suspects_ = std::move(suspects);
  }
  findings.insert(leak_.begin(), leak_.end());
}

// A Dataset has only bins, so a table's values are binned too, and both give the same findings.
std::vector<double> BoostingFindings::read_bins(FeatureId feature,
                                                std::span<const RowId> rows) const {
  const Binning& binning = run_.booster().binning();
  const ColumnId id = column_of(binning, feature);
  if (id == kNone) return std::vector<double>(rows.size());
  const BinnedColumn& column = binning.columns[id];
  const Features features = run_.training_features();
  std::vector<double> bins;
  if (features.binned) {
    const std::vector<BinId> all = bins_of(*features.binned, id);
    for (const RowId row : rows) bins.push_back(all[row]);
  } else if (features.source->on_device()) {
    // Only these rows' bins are copied from the device.
    const auto& [set, selected] = run_.training_rows();
    RowMask wanted(features.rows());
    for (const RowId row : rows) wanted[row] = 1;
    const SharedArray<uint8_t> in_set = scatter<uint8_t>(wanted, selected);
    const auto source = set.table->read({in_set.begin(), in_set.end()}, binning.schema);
    const Binning one{binning.schema, {column}};
    std::ranges::copy(bins_of(bins_on_host(context_, *source, one, device_), 0),
                      std::back_inserter(bins));
  } else {
    bins = read_rows(*features.source, binning.schema, feature, rows);
    for (double& x : bins) {
      const LevelId level = level_of(x, column.bin_of_level.size());
      x = !column.categorical ? column.bin_of(x)
          : level == kNone    ? kMissingBin
                              : column.bin_of_level[level];
    }
  }
  std::ranges::replace(bins, kMissingBin, kNaN);
  return bins;
}

}  // namespace sapwood::train
