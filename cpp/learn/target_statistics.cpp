#include "learn/target_statistics.hpp"

#include <numeric>

#include "base/error.hpp"
#include "base/fixed_sum.hpp"
#include "base/radix_sort.hpp"
#include "data/cuts.hpp"
#include "kernels/levels.hpp"
#include "learn/statistics_table.hpp"

namespace sapwood {
namespace {

constexpr size_t kMostColumns = 12;
constexpr size_t kMostRowsOfPairs = size_t{1} << 25;  // rows times pairs: it bounds the cells
constexpr size_t kStatisticBins = 64;

StatisticTargets statistic_targets(Context& context, const Targets& rows, Goal goal,
                                   uint64_t seed) {
  StatisticTargets targets{rows, goal.classes > 2, random_key(seed, Purpose::kStatisticFolds)};
  const size_t count = targets.by_class ? goal.classes : rows.count();
  if (count > kMostStatisticTargets) {
    fail("category_statistics takes at most ", kMostStatisticTargets,
         " classes or targets, and y has ", count, ".");
  }
  targets.means.resize(count);  // while a mean is 0, its term is the weighted target
  for (size_t k = 0; k < count; ++k) {
    const auto term = [&] { return targets.term(k, rows.values().data(), rows.weights().data()); };
    targets.means[k] = fixed_sum(context, rows.rows(), term()) / rows.total_weight();
    targets.largest_terms.push_back(largest_magnitude(context, rows.rows(), term()));
  }
  return targets;
}

// It leaves the rows' out-of-fold values in `rows`.
TargetStatistics fit_statistics(Communicator& workers, DerivedBins& rows, InputColumns inputs,
                                const StatisticTargets& targets) {
  TargetStatistics own{inputs};
  for (const int64_t key : distinct_cell_keys(workers.allgather(rows.find_cells(inputs)))) {
    own.starts.resize(static_cast<size_t>(key >> 32) + 1, static_cast<uint32_t>(own.cells()));
    own.second_codes.push_back(static_cast<uint32_t>(key));
  }
  own.starts.push_back(static_cast<uint32_t>(own.cells()));
  rows.fit_cells(own, targets);
  return own;
}

// Quantile cuts for one output. The unseen cell counts as one row.
std::vector<double> cuts_of(const TargetStatistics& own, size_t output) {
  std::vector<ValueCount> cells, distinct;
  for (size_t at = 0, width = own.width(); at < own.values.size(); at += width) {
    cells.push_back(
        {own.values[at + output], uint64_t(clamped<double>(own.values[at], 1, kMaxRows))});
  }
  radix_sort(cells, [](ValueCount each) { return order_key(each.value); });
  for (const ValueCount each : cells) {
    if (distinct.empty() || distinct.back().value != each.value) distinct.push_back({each.value});
    distinct.back().count += each.count;
  }
  return choose_cuts(distinct, kStatisticBins);
}

}  // namespace

StatisticsTable::StatisticsTable(const EngineInputs& inputs, Goal goal, uint64_t seed,
                                 const Model* earlier, Device* device) {
  Context& context = inputs.context;
  const Schema& schema = inputs.binning.schema;
  const StatisticTargets targets = statistic_targets(context, inputs.targets, goal, seed);
  width_ = targets.width();
  std::vector<TargetStatistics> all;
  if (earlier) {
    all = earlier->derived.all_of_kind<TargetStatistics>();
    if (!all.empty() && all[0].width() != width_)
      fail("warm_start cannot go on: the targets are not those of the model.");
  } else {
    const auto columns = columns_for_statistics(schema, inputs.targets.total_rows());
    const auto levels = [&](FeatureId id) { return int64_t(schema.features[id].levels.size()); };
    for (const FeatureId first : columns) {
      if (levels(first) > kFewLevels) all.push_back({.inputs = {first}});
      for (const FeatureId second : columns) {
        if (second > first && levels(first) * levels(second) > kFewLevels)
          all.push_back({.inputs = {first, second}});
      }
    }
  }
  for (const TargetStatistics& own : all)
    std::ranges::copy(own.inputs.list(), std::back_inserter(columns_));
  keep_distinct(columns_);

  keep_columns(inputs.binning, all);
  training_ = make_derived_bins(inputs, inputs.training, binning_, kept_, device);
  for (size_t index = 0; index < all.size(); ++index) {
    TargetStatistics& own = all[index];
    TargetStatistics fresh =
        fit_statistics(context.communicator(), *training_, own.inputs, targets);
    const bool counts_these_rows = !earlier || fresh == own;
    if (!earlier) own = std::move(fresh);
    for (size_t output = 0; output < width_; ++output) {
      BinnedColumn& column = binning_.columns[column_of_output(index, output)];
      column.cuts = cuts_of(own, output);
      index_column(column, {});
    }
    derived_.add(std::move(own));
    const ColumnId first = column_of_output(index, 0);
    counts_these_rows ? training_->bin_out_of_fold(first)
                      : training_->bin_transforms(derived_.transforms().last(1), first);
  }
  training_features_ = training_->finish();
  binning_.schema = derived_.appended_to(schema);

  if (!inputs.validation) return;
  validation_ = make_derived_bins(inputs, inputs.validation, binning_, kept_, device);
  validation_->bin_transforms(derived_.transforms(), column_of_output(0, 0));
  validation_features_ = validation_->finish();
}

void StatisticsTable::keep_columns(const Binning& base, std::span<const TargetStatistics> all) {
  for (ColumnId id = 0; id < base.columns.size(); ++id) {
    const auto replaces = [&](const TargetStatistics& own) {
      return own.inputs == InputColumns{base.columns[id].feature};
    };
    if (std::ranges::any_of(all, replaces)) continue;
    kept_.push_back(id);
    binning_.columns.push_back(base.columns[id]);
  }
  for (size_t i = 0; i < all.size() * width_; ++i) {
    binning_.columns.emplace_back().feature = FeatureId(base.schema.features.size() + i);
  }
}

ColumnId StatisticsTable::column_of_output(size_t transform, size_t output) const {
  return static_cast<ColumnId>(kept_.size() + transform * width_ + output);
}

EngineInputs StatisticsTable::widened(const EngineInputs& inputs) const {
  return {inputs.context, binning_,           inputs.objective,
          inputs.targets, training_features_, validation_features_};
}

std::vector<ColumnId> StatisticsTable::columns_for_tree(Range outputs, RandomKey key) const {
  std::vector<FeatureId> order = columns_;
  std::ranges::stable_sort(order, {}, [&](FeatureId id) { return key.draw(id); });
  const auto pair_of = [&](FeatureId id) {
    return (std::ranges::find(order, id) - order.begin()) / 2;
  };
  std::vector<ColumnId> columns(kept_.size());
  std::iota(columns.begin(), columns.end(), 0);
  for (size_t index = 0; index < derived_.transforms().size(); ++index) {
    const InputColumns inputs = inputs_of(derived_.transforms()[index]);
    if (inputs.is_pair() && pair_of(inputs.first) != pair_of(inputs.second)) continue;
    columns.push_back(column_of_output(index, 0));
    const Range means = width_ > 2 ? outputs : Range{0, 1};
    for (size_t k = means.begin; k < means.end; ++k)
      columns.push_back(column_of_output(index, 1 + k));
  }
  return columns;
}

std::vector<FeatureId> columns_for_statistics(const Schema& schema, int64_t rows) {
  const auto levels = [&](FeatureId id) { return schema.features[id].levels.size(); };
  std::vector<FeatureId> columns;
  for (FeatureId id = 0; id < schema.features.size(); ++id) {
    if (schema.features[id].ordered) continue;
    if (levels(id) > 2 && levels(id) < std::min(kMaxBins, static_cast<size_t>(rows) / 2))
      columns.push_back(id);
  }
  std::ranges::stable_sort(columns, std::greater(), levels);
  size_t count = std::min(columns.size(), kMostColumns);
  while (count > 2 && count * (count - 1) / 2 * static_cast<size_t>(rows) > kMostRowsOfPairs)
    --count;
  columns.resize(count);
  std::ranges::sort(columns);
  return columns;
}

double counted_rows(const Model& model) {
  for (const Transform& transform : model.derived.transforms()) {
    const auto* own = std::get_if<TargetStatistics>(&transform);
    if (!own) continue;
    double rows = 0;
    for (size_t cell = 0; cell < own->cells(); ++cell) rows += own->values[cell * own->width()];
    return rows;
  }
  return 0;
}

}  // namespace sapwood
