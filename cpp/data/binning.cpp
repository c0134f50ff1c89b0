#include "data/binning.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/error.hpp"
#include "data/keys.hpp"

namespace sapwood {
namespace {

constexpr double kDefaultBinShare = 0.7, kSparseShare = 15.0 / 16;

// bin_levels and ValueBinner::bin fill in a column's bins, and return how many of them hold rows.
size_t bin_levels(BinnedColumn& column, std::vector<uint64_t> counts,
                  std::span<const double> needed) {
  for (const double level : needed) counts[static_cast<size_t>(level)] += kMaxRows;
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
  return levels.size() + (counts.back() > 0);
}

class ValueBinner {
 public:
  ValueBinner(size_t rows, BinOptions options, bool finds_default_bin)
      : rows_(static_cast<double>(rows)),
        options_(options),
        finds_default_bin_(finds_default_bin) {}

  size_t bin(BinnedColumn& column, Feature& feature, const ColumnView& encoding, ValueSample sample,
             std::span<const double> needed) const {
    const bool has_missing = sample.has_missing;
    const double counted = sample.complete ? rows_ : std::min<double>(rows_, kCutSampleRows);
    const std::vector<KeyCount> keys = count_keys(std::move(sample));
    if (options_.needed.empty()) feature.origin = choose_origin(encoding, keys);
    const std::vector<ValueCount> values = values_of(encoding, keys, feature.origin);
    const double least = std::ceil(static_cast<double>(options_.least_rows) * counted / rows_);
    column.cuts = choose_cuts(values, options_.max_bins, static_cast<uint64_t>(least),
                              spacing_for(feature.kind));
    if (!needed.empty()) add_cuts(column.cuts, needed, feature);
    if (finds_default_bin_) find_default_bin(column, values, counted, has_missing);
    return keys.empty() ? 0 : column.cuts.size() + 1 + has_missing;
  }

 private:
  static void add_cuts(std::vector<double>& cuts, std::span<const double> more,
                       const Feature& feature) {
    if (more.back() == kInfinity) more = more.first(more.size() - 1);
    if (more.size() + 2 > kMaxBins) {
      fail("the model has too many thresholds on column '", feature.name,
           "' to go on with bins. Use split_method='exact'.");
    }
    std::vector<double> fresh;
    std::ranges::set_difference(cuts, more, std::back_inserter(fresh));
    const size_t kept = std::min(fresh.size(), kMaxBins - 2 - more.size());
    cuts.assign(more.begin(), more.end());
    for (size_t i = 0; i < kept; ++i) cuts.push_back(fresh[i * fresh.size() / kept]);
    std::ranges::sort(cuts);
  }

  static void find_default_bin(BinnedColumn& column, std::span<const ValueCount> values,
                               double counted, bool has_missing) {
    double most = has_missing ? counted : 0;
    for (const ValueCount& each : values) most -= static_cast<double>(each.count);
    size_t bin = kMissingBin;
    for (const auto [value, count] : values) {
      if (static_cast<double>(count) <= std::max(most, counted / 2)) continue;
      most = static_cast<double>(count);
      bin = 1 + size_t(std::ranges::lower_bound(column.cuts, value) - column.cuts.begin());
    }
    if (most >= kDefaultBinShare * counted) column.default_bin = static_cast<uint32_t>(bin);
    column.is_sparse = most >= kSparseShare * counted;
  }

  double rows_;
  BinOptions options_;
  bool finds_default_bin_;
};

}  // namespace

void index_column(BinnedColumn& column, const Feature& feature) {
  if (!column.categorical) return void(column.search = CutSearch(column.cuts));
  column.bin_of_level.assign(feature.levels.size(), kMissingBin);
  for (size_t i = 0; i < column.levels.size(); ++i) {
    column.bin_of_level[column.levels[i]] = static_cast<BinId>(i + 1);
  }
}

Binning without_sparse_columns(Binning binning) {
  for (BinnedColumn& column : binning.columns) column.default_bin = kNone, column.is_sparse = false;
  return binning;
}

Binning choose_binning(Context& context, TableSource& source, Schema schema, BinOptions options,
                       DeviceSampler* device) {
  const Communicator::Prefix rows = context.communicator().exclusive_scan(source.rows());
  if (rows.all > kMaxRows)
    fail("the table has ", rows.all, " rows, and the limit is ", kMaxRows, ".");
  // Features are sampled a group at a time, to bound the samples' memory on a wide table.
  Binning binning{std::move(schema), {}};
  const size_t width = binning.schema.features.size();
  const size_t least = source.is_sparse() ? kSparseColumnsPerPass : source.on_device() ? 32 : 16;
  auto wanted =
      static_cast<int64_t>(std::max({least, context.threads(), source.columns_per_pass()}));
  context.communicator().allreduce_max({&wanted, 1});
  const auto group_size = static_cast<size_t>(wanted);
  const ValueBinner binner(rows.all, options, context.shortcuts().sparsity);
  for (size_t index = 0; index < ceil_div(width, group_size); ++index) {
    const Range group = run(index, group_size, width);
    std::vector<Feature> features = binning.schema.slice(group);
    ColumnSamples found = sample_columns(context, source, features, group, rows, device);
    std::vector<std::optional<BinnedColumn>> columns(group.size());
    context.parallel_for(group.size(), group.size() * rows.all * 10, [&](size_t i, size_t) {
      const auto id = static_cast<FeatureId>(group.begin + i);
      const auto needed = options.needed.empty() ? std::span<const double>() : options.needed[id];
      BinnedColumn column;
      column.feature = id;
      column.categorical = features[i].splits_by_subset();
      ColumnSample sample = std::move(found.columns[i]);
      const size_t filled = column.categorical
                                ? bin_levels(column, std::move(sample.level_counts), needed)
                                : binner.bin(column, features[i], found.encodings[i],
                                             std::move(sample.values), needed);
      if (filled < 2 && needed.empty()) return;
      index_column(column, features[i]);
      columns[i] = std::move(column);
    });
    for (size_t i = 0; i < group.size(); ++i) {
      binning.schema.set_origin(group.begin + i, features[i].origin);
      if (columns[i]) binning.columns.push_back(std::move(*columns[i]));
    }
  }
  return binning;
}

}  // namespace sapwood
