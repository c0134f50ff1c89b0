#include "train/related_rows.hpp"

#include <cmath>
#include <numeric>

#include "base/radix_sort.hpp"
#include "learn/device.hpp"
#include "train/entities.hpp"
#include "train/near_copies.hpp"
#include "train/ranks.hpp"
#include "train/setting_text.hpp"

namespace sapwood::train {
namespace {

using namespace std::string_literals;

constexpr size_t kLeastRows = 60, kLargeGroup = 50;
constexpr double kClearlyExplained = 0.15;

// How many rows repeat both the hash and the targets of another.
size_t count_copies(const TrainingSet& sample, std::vector<uint64_t> hashes) {
  for (const Target& target : sample.targets) {
    for (size_t row = 0; row < hashes.size(); ++row)
      hashes[row] = mix(hashes[row] + order_key(target.values[row]));
  }
  return hashes.size() - number_distinct(hashes).count;
}

// The cells of a table of counts, in which rows with the same columns differ in their targets.
std::optional<RowNumbers> find_cells(const TrainingSet& sample) {
  if (sample.weights.empty() ||
      std::ranges::min(sample.weights) == std::ranges::max(sample.weights))
    return {};
  const std::vector<uint64_t> hashes = row_hashes(*sample.bins->table);
  RowNumbers cells = number_distinct(hashes);
  const size_t repeats = hashes.size() - cells.count, copies = count_copies(sample, hashes);
  const bool has_few_targets =
      sample.classifies() ||
      std::ranges::all_of(sample.targets[0].values, [](double x) { return x == std::floor(x); });
  if (10 * repeats < hashes.size() || 10 * copies > repeats || !has_few_targets) return {};
  return cells;
}

std::optional<RowGroups> find_groups(Context& context, const ResidualTable& table,
                                     const TrainingSet& sample) {
  const BinTable& bins = *sample.bins->table;
  std::optional<Entities> entities = find_entities(context, table);
  // Rows that agree on every column and on the target are copies, and no entity to know again.
  const bool are_copies = entities && entities->key.size() == table.columns.size() &&
                          entities->key.size() > 1 &&
                          double(count_copies(sample, row_hashes(bins))) >
                              0.97 * double(table.rows - entities->groups.count);
  if (entities && !are_copies) {
    RowGroups groups{std::move(entities->groups), std::move(entities->key), entities->id};
    groups.is_clear = entities->explained >= kClearlyExplained && !groups.are_large();
    return groups;
  }
  if (std::optional<RowNumbers> copies = find_near_copies(context, table, bins))
    return RowGroups{std::move(*copies)};
  return entities ? std::optional(RowGroups{std::move(entities->groups)}) : std::nullopt;
}

// The bins of the selected rows in some of the binning's features.
std::vector<std::vector<BinId>> bins_in(Context& context, const TrainingSet& set,
                                        const RowMask& rows, const Binning& binning,
                                        std::span<const FeatureId> features, Device* device) {
  Binning some{binning.schema, {}};
  for (const FeatureId feature : features)
    some.columns.push_back(binning.columns[column_of(binning, feature)]);
  std::optional<BinTable> own;
  if (!set.bins)
    own.emplace(bins_on_host(context, *set.table->read(rows, some.schema), some, device));
  const BinTable& table = own ? *own : *set.bins->table;
  std::vector<std::vector<BinId>> columns;
  for (const FeatureId feature : features) {
    const SharedArray<BinId> all = bins_of(table, column_of(table.binning(), feature));
    const SharedArray<BinId> selected = own ? all : select(all, rows);
    columns.emplace_back(selected.begin(), selected.end());
  }
  return columns;
}

}  // namespace

bool RowGroups::are_large() const {
  std::vector<size_t> sizes(numbers.count);
  for (const uint32_t group : numbers.of_row) ++sizes[group];
  const auto is_in_large = [&](uint32_t group) { return sizes[group] > kLargeGroup; };
  return !key.empty() &&
         2 * std::ranges::count_if(numbers.of_row, is_in_large) > std::ssize(numbers.of_row);
}

void RowGroups::record(Parameters& findings) const {
  findings["groups"] = key.empty() ? "copies"s : key.size() == 1 ? "id"s : "columns"s;
  findings["group_count"] = static_cast<int64_t>(numbers.count);
  if (!key.empty()) findings["group_columns"] = format_integers(key);
}

RelatedRows find_related_rows(Context& context, const TrainingSet& sample, uint64_t seed) {
  if (sample.groups || sample.queries) return {};
  if (std::optional<RowNumbers> cells = sample.time ? std::nullopt : find_cells(sample)) {
    // Smaller weights are shares of a cell, which cannot be divided as counts can.
    const double total = std::accumulate(sample.weights.begin(), sample.weights.end(), 0.0);
    if (total >= 2 * double(sample.rows())) return {.weights_are_counts = true};
    if (cells->count >= 10)
      return {.groups = RowGroups{.numbers = std::move(*cells), .are_cells = true}};
  }
  if (sample.rows() < kLeastRows) return {};
  const ResidualTable table(sample, seed);
  RelatedRows found{.groups = find_groups(context, table, sample)};
  if (!sample.time)
    found.order = find_row_order(table, sample, found.groups ? &found.groups->numbers : nullptr);
  return found;
}

TrainingSet with_related_rows(Context& context, TrainingSet set, const RowMask& rows, uint64_t seed,
                              Parameters& findings, Device* device, const Schema* schema) {
  if (set.groups) findings["groups"] = "given"s;
  if (set.time) findings["time"] = "given"s;
  if (set.groups || set.time || set.queries) return set;
  Communicator& workers = context.communicator();
  std::shared_ptr<const Binning> binning = set.bins ? set.bins->binning : nullptr;
  if (!binning) {
    const Schema own = schema ? *schema : infer_schema(workers, set, rows);
    binning = std::make_shared<Binning>(
        choose_binning(context, *set.table->read(rows, own), own, {}, device));
  }
  const TrainingSet sample =
      gather_binned(context, set, sample_rows(context, set, rows, seed), binning, device);
  const auto [weights_are_counts, groups, order] = find_related_rows(context, sample, seed);
  set.weights_are_counts = weights_are_counts;

  const size_t own = selected_rows(rows, set.rows()).size();
  const auto [before, all] = workers.exclusive_scan(own);
  if (order && order->is_clear()) {
    std::vector<uint32_t> times(own);
    std::iota(times.begin(), times.end(), uint32_t(before));
    if (order->follows_dates())
      std::ranges::copy(bins_in(context, set, rows, *binning, {&order->column, 1}, device)[0],
                        times.begin());
    set.time = scatter<uint32_t>(times, rows);
    order->record(findings);
  }
  if (!groups || !groups->is_clear) return set;
  groups->record(findings);
  if (all == sample.rows()) {
    set.groups = scatter(std::span(groups->numbers.of_row).subspan(before, own), rows);
    return set;
  }
  // Beyond the sample, only exact copies are found.
  std::vector<FeatureId> key = groups->key;
  if (key.empty()) {
    for (const ColumnId id : columns_to_search(*sample.bins->table))
      key.push_back(binning->columns[id].feature);
  }
  std::vector<int64_t> hashes(own);
  const auto columns = bins_in(context, set, rows, *binning, key, device);
  for (size_t place = 0; place < key.size(); ++place) {
    for (size_t row = 0; row < own; ++row)
      hashes[row] ^= static_cast<int64_t>(bin_hash(key[place], columns[place][row]));
  }
  set.groups = scatter<uint32_t>(ranks_of(workers, hashes), rows);
  return set;
}

}  // namespace sapwood::train
