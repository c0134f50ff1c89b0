#include "learn/target_statistics.hpp"

#include "base/error.hpp"
#include "base/fixed_sum.hpp"
#include "base/radix_sort.hpp"
#include "data/cuts.hpp"
#include "kernels/levels.hpp"

namespace sapwood {
namespace {

constexpr size_t kMostColumns = 12;
constexpr size_t kMostRowsOfPairs = size_t{1} << 25;  // rows times pairs: it bounds the cells
constexpr size_t kStatisticBins = 64;

}  // namespace

size_t statistics_width(Goal goal) {
  const size_t count = goal.classes > 2 ? goal.classes : goal.targets;
  if (count > kMostStatisticTargets) {
    fail("category_statistics takes at most ", kMostStatisticTargets,
         " classes or targets, and y has ", count, ".");
  }
  return 1 + count;
}

StatisticTargets statistic_targets(Context& context, const Targets& rows, Goal goal,
                                   uint64_t seed) {
  StatisticTargets targets{rows, goal.classes > 2, random_key(seed, Purpose::kStatisticFolds)};
  const size_t count = statistics_width(goal) - 1;
  targets.means.resize(count);  // while a mean is 0, its term is the weighted target
  for (size_t k = 0; k < count; ++k) {
    const auto term = [&] { return targets.term(k, rows.values().data(), rows.weights().data()); };
    targets.means[k] = fixed_sum(context, rows.rows(), term()) / rows.total_weight();
    targets.largest_terms.push_back(largest_magnitude(context, rows.rows(), term()));
  }
  return targets;
}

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

// The unseen cell counts as one row.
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

std::vector<TargetStatistics> unfitted_statistics(const Schema& schema, int64_t rows) {
  const std::vector<FeatureId> columns = columns_for_statistics(schema, rows);
  const auto levels = [&](FeatureId id) { return int64_t(schema.features[id].levels.size()); };
  std::vector<TargetStatistics> all;
  for (const FeatureId first : columns) {
    if (levels(first) > kFewLevels) all.push_back({.inputs = {first}});
    for (const FeatureId second : columns) {
      if (second > first && levels(first) * levels(second) > kFewLevels)
        all.push_back({.inputs = {first, second}});
    }
  }
  return all;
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
