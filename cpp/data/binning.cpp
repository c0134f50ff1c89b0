#include "data/binning.hpp"

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "data/keys.hpp"

namespace sapwood {
namespace {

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
  column.cuts = choose_cuts(values_of(form, keys, feature.origin), max_bins);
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
