#include "data/binning.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/error.hpp"
#include "data/cuts.hpp"

namespace sapwood {
namespace {

// How many of the ascending keys round to the same double as the one before.
size_t merged_by(double origin, const ColumnView& view, std::span<const KeyCount> keys) {
  const auto value = [&](size_t i) { return value_of_key(view, keys[i].key, origin); };
  size_t merged = 0;
  for (size_t i = 1; i < keys.size(); ++i) merged += value(i) == value(i - 1);
  return merged;
}

// The median distinct value past 2^53. It is 0 if there is none, or if 0 keeps more values apart,
// as when the large one is a sentinel among small ones.
double choose_origin(const ColumnView& view, std::span<const KeyCount> keys) {
  if (!view.has_wide_integers()) return 0;
  std::vector<double> large;
  for (const KeyCount& key : keys) {
    const double value = value_of_key(view, key.key, 0);
    if (std::abs(value) >= 0x1p53) large.push_back(value);
  }
  if (large.empty()) return 0;
  const double median = large[large.size() / 2];
  return merged_by(median, view, keys) <= merged_by(0, view, keys) ? median : 0;
}

// These two fill in the column's bins, and return how many of them hold rows.
size_t bin_levels(BinnedColumn& column, std::span<const uint64_t> counts) {
  std::vector<LevelId>& levels = column.levels;
  for (LevelId level = 0; level + 1 < counts.size(); ++level) {
    if (counts[level] > 0) levels.push_back(level);
  }
  if (levels.size() >= kMaxBins) {
    std::stable_sort(levels.begin(), levels.end(),
                     [&](LevelId a, LevelId b) { return counts[a] > counts[b]; });
    levels.resize(kMaxBins - 1);
    std::sort(levels.begin(), levels.end());
  }
  column.bin_of_level.assign(counts.size() - 1, kMissingBin);
  for (size_t i = 0; i < levels.size(); ++i) {
    column.bin_of_level[levels[i]] = static_cast<BinId>(i + 1);
  }
  return levels.size() + (counts.back() > 0);
}

size_t bin_values(BinnedColumn& column, Feature& feature, const ColumnView& form,
                  ValueSample sample, size_t max_bins) {
  const bool has_missing = sample.has_missing;
  const std::vector<KeyCount> keys = count_keys(std::move(sample));
  if (keys.empty()) return 0;
  feature.origin = choose_origin(form, keys);
  std::vector<ValueCount> values;
  values.reserve(keys.size());
  for (const KeyCount& key : keys) {
    const double value = value_of_key(form, key.key, feature.origin);
    if (values.empty() || values.back().value != value) values.push_back({value, 0});
    values.back().count += key.count;
  }
  column.cuts = choose_cuts(values, max_bins);
  column.search = CutSearch(column.cuts);
  return column.cuts.size() + 1 + has_missing;
}

// Nothing if every row falls in one bin.
std::optional<BinnedColumn> bin_feature(size_t id, Feature& feature, const ColumnView& form,
                                        ColumnFacts facts, size_t max_bins) {
  BinnedColumn column;
  column.feature = static_cast<FeatureId>(id);
  column.categorical = is_categorical(feature.kind);
  const size_t filled_bins =
      column.categorical ? bin_levels(column, facts.level_counts)
                         : bin_values(column, feature, form, std::move(facts.values), max_bins);
  return filled_bins > 1 ? std::optional(std::move(column)) : std::nullopt;
}

}  // namespace

Binning choose_binning(Context& context, TableSource& source, Schema schema, size_t max_bins,
                       DeviceSurveyor* device) {
  if (source.rows() > kMaxRows) {
    fail("the table has ", source.rows(), " rows, and the limit is ", kMaxRows, ".");
  }
  // Features are taken a group at a time, so that their samples never amount to a wide copy.
  Binning binning{std::move(schema), {}};
  std::vector<Feature>& features = binning.schema.features;
  const size_t group_size = std::max<size_t>(16, context.threads());
  for (size_t index = 0; index < ceil_div(features.size(), group_size); ++index) {
    const Range group = run(index, group_size, features.size());
    Survey found = survey(context, source, features, group, device);
    std::vector<std::optional<BinnedColumn>> columns(group.size());
    context.parallel_for(group.size(), group.size() * source.rows() * 10, [&](size_t i, size_t) {
      columns[i] = bin_feature(group.begin + i, features[group.begin + i], found.forms[i],
                               std::move(found.facts[i]), max_bins);
    });
    for (auto& column : columns) {
      if (column) binning.columns.push_back(std::move(*column));
    }
  }
  return binning;
}

}  // namespace sapwood
