#include "data/binning.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/error.hpp"
#include "base/random.hpp"
#include "data/cuts.hpp"
#include "data/summary.hpp"

namespace sapwood {
namespace {

constexpr size_t kSampleRows = 1 << 17;
constexpr size_t kRunRows = 1024;  // a run of a row-major table stays in cache for all its columns
constexpr size_t kRowsPerLoop = 1 << 20;  // bounds the time between two polls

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

// Gathers what is needed to bin one feature.
class ColumnSurvey {
 public:
  // Memory is taken here, on the caller's heap, where the rest of the fit can use it again.
  ColumnSurvey(FeatureId id, Feature& feature, size_t rows)
      : id_(id), feature_(&feature), level_counts_(feature.levels.size()) {
    if (!is_categorical(feature.kind)) values_.expect(std::min(rows, kSampleRows));
  }

  void add(const ColumnView& view, Range rows, std::span<const uint32_t> sampled) {
    if (is_categorical(feature_->kind)) return add_levels(view, rows);
    if (!form_) form_ = view;
    const bool has_integer_keys = view.has_wide_integers() || form_->has_wide_integers();
    if (has_integer_keys && (view.type != form_->type || view.tick != form_->tick)) {
      fail("column '", feature_->name, "' changes type from one batch of rows to the next.");
    }
    uint64_t keys[kRunRows];
    uint8_t present[kRunRows];
    read_keys(view, rows, keys, present);
    values_.add({keys, rows.size()}, present, sampled);
  }

  // Nothing if every row falls in one bin.
  std::optional<BinnedColumn> finish(size_t max_bins) {
    BinnedColumn column;
    column.feature = id_;
    column.categorical = is_categorical(feature_->kind);
    const size_t filled_bins = column.categorical ? bin_levels(column) : cut(column, max_bins);
    return filled_bins > 1 ? std::optional(std::move(column)) : std::nullopt;
  }

 private:
  void add_levels(const ColumnView& view, Range rows) {
    double values[kRunRows];
    read_values(view, rows, 0, values);
    for (size_t i = 0; i < rows.size(); ++i) {
      const LevelId level = level_of(values[i], level_counts_.size());
      ++(level == kNone ? missing_levels_ : level_counts_[level]);
    }
  }

  size_t bin_levels(BinnedColumn& column) const {
    std::vector<LevelId>& levels = column.levels;
    for (LevelId level = 0; level < level_counts_.size(); ++level) {
      if (level_counts_[level] > 0) levels.push_back(level);
    }
    if (levels.size() >= kMaxBins) {
      std::stable_sort(levels.begin(), levels.end(),
                       [&](LevelId a, LevelId b) { return level_counts_[a] > level_counts_[b]; });
      levels.resize(kMaxBins - 1);
      std::sort(levels.begin(), levels.end());
    }
    column.bin_of_level.assign(level_counts_.size(), kMissingBin);
    for (size_t i = 0; i < levels.size(); ++i) {
      column.bin_of_level[levels[i]] = static_cast<BinId>(i + 1);
    }
    return levels.size() + (missing_levels_ > 0);
  }

  size_t cut(BinnedColumn& column, size_t max_bins) {
    const std::vector<KeyCount> keys = values_.finish();
    if (keys.empty()) return 0;
    feature_->origin = choose_origin(*form_, keys);
    std::vector<ValueCount> values;
    values.reserve(keys.size());
    for (const KeyCount& key : keys) {
      const double value = value_of_key(*form_, key.key, feature_->origin);
      if (values.empty() || values.back().value != value) values.push_back({value, 0});
      values.back().count += key.count;
    }
    column.cuts = choose_cuts(values, max_bins);
    column.search = CutSearch(column.cuts);
    return column.cuts.size() + 1 + values_.has_missing();
  }

  FeatureId id_;
  Feature* feature_;
  std::optional<ColumnView> form_;  // says what the keys stand for; its pointers are not used
  ValueSummary values_;
  std::vector<uint64_t> level_counts_;
  uint64_t missing_levels_ = 0;
};

// Adds `rows` of a batch, whose first row is row `first_row` of the table, to a group's surveys.
void survey_rows(Context& context, const TableView& batch, Range rows, size_t first_row,
                 RowSample sample, std::span<ColumnSurvey> surveys) {
  const size_t runs = ceil_div(rows.size(), kRunRows);
  std::vector<std::vector<uint32_t>> sampled(runs);
  const auto rows_of = [&](size_t index) {
    const Range offsets = run(index, kRunRows, rows.size());
    return Range{rows.begin + offsets.begin, rows.begin + offsets.end};
  };
  context.parallel_for(runs, rows.size() * 2, [&](size_t index, size_t) {
    const Range these = rows_of(index);
    for (uint32_t i = 0; i < these.size(); ++i) {
      if (sample.keeps(static_cast<RowId>(first_row + these.begin + i)))
        sampled[index].push_back(i);
    }
  });
  const size_t tasks = std::min(context.threads(), surveys.size());
  context.parallel_for(tasks, rows.size() * surveys.size() * 3, [&](size_t task, size_t) {
    const Range columns = piece({0, surveys.size()}, task, tasks);
    for (size_t index = 0; index < runs; ++index) {
      for (size_t column = columns.begin; column < columns.end; ++column) {
        surveys[column].add(batch.columns[column], rows_of(index), sampled[index]);
      }
    }
  });
}

}  // namespace

Binning choose_binning(Context& context, TableSource& source, Schema schema, size_t max_bins) {
  if (source.rows() > kMaxRows) {
    fail("the table has ", source.rows(), " rows, and the limit is ", kMaxRows, ".");
  }
  const RowSample sample =
      row_sample(random_key(0, Purpose::kCutSample),
                 static_cast<double>(kSampleRows) / static_cast<double>(source.rows()));

  // Features are taken a group at a time, so that their samples never amount to a wide copy.
  Binning binning{std::move(schema), {}};
  const size_t features = binning.schema.features.size();
  const size_t group_size = std::max<size_t>(16, context.threads());
  for (size_t index = 0; index < ceil_div(features, group_size); ++index) {
    const Range group = run(index, group_size, features);
    std::vector<ColumnSurvey> surveys;
    surveys.reserve(group.size());
    for (size_t id = group.begin; id < group.end; ++id) {
      surveys.emplace_back(static_cast<FeatureId>(id), binning.schema.features[id], source.rows());
    }
    scan_checked(source, group, [&](const TableView& batch, size_t first_row) {
      for (size_t loop = 0; loop < ceil_div(batch.rows, kRowsPerLoop); ++loop) {
        survey_rows(context, batch, run(loop, kRowsPerLoop, batch.rows), first_row, sample,
                    surveys);
      }
    });
    std::vector<std::optional<BinnedColumn>> columns(group.size());
    context.parallel_for(group.size(), group.size() * source.rows() * 10,
                         [&](size_t i, size_t) { columns[i] = surveys[i].finish(max_bins); });
    for (auto& column : columns) {
      if (column) binning.columns.push_back(std::move(*column));
    }
  }
  return binning;
}

}  // namespace sapwood
