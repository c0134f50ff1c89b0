#include "train/residual_table.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include "base/radix_sort.hpp"

namespace sapwood::train {
namespace {

constexpr size_t kMostOutputs = 3, kRuns = 8;

// The additive model gives an ordered column at most this many steps. It shrinks each as this many
// more rows with a residual of 0 would.
constexpr size_t kMostSteps = 16;
constexpr double kPriorRows = 10;

SampleColumn read_column(const BinTable& table, ColumnId id) {
  const BinnedColumn& binned = table.binning().columns[id];
  const ColumnKind kind = table.binning().schema.features[binned.feature].kind;
  SampleColumn column{
      binned.feature, !binned.categorical, is_timestamp(kind), bins_of(table, id), {}, 0, 0};
  column.is_whole =
      std::ranges::all_of(binned.cuts, [](double cut) { return 2 * cut == std::floor(2 * cut); });
  if (!binned.cuts.empty()) column.span = binned.cuts.back() - binned.cuts.front();
  std::vector<size_t> counts(binned.bins());
  for (const BinId bin : column.bins) ++counts[bin];
  size_t below = 0;
  for (const size_t count : counts) {
    const uint64_t rank = (2 * below + count) * 255 / (2 * table.rows());
    const uint64_t hash = bin_hash(column.feature, BinId(column.ranks.size()));
    column.ranks.push_back(static_cast<uint8_t>(column.is_ordered ? rank : hash));
    const double share = double(count) / double(table.rows());
    below += count, column.distinct += count > 0, column.agreement += share * share;
  }
  return column;
}

// Numbers are replaced by their quantiles, so that no outlier decides anything.
std::vector<double> quantiles_of(std::span<const double> values) {
  std::vector<RowId> order = selected_rows({}, values.size());
  radix_sort(order, [&](RowId row) { return order_key(values[row]); });
  std::vector<double> quantiles(values.size());
  for (size_t begin = 0, end = 0; begin < order.size(); begin = end) {
    while (end < order.size() && values[order[end]] == values[order[begin]]) ++end;
    for (size_t i = begin; i < end; ++i)
      quantiles[order[i]] = double(begin + end) / double(2 * order.size());
  }
  return quantiles;
}

// Many classes share a few indicators.
std::vector<std::vector<double>> centred_targets(const TrainingSet& sample) {
  std::vector<std::vector<double>> outputs;
  for (const Target& target : sample.targets) {
    const size_t classes = target.classes.labels.size();
    if (classes <= 2 && outputs.size() < kMostOutputs)
      outputs.push_back(quantiles_of(target.values));
    for (size_t k = 0; classes > 2 && outputs.size() < kMostOutputs; ++k) {
      std::vector<double>& indicator = outputs.emplace_back();
      for (const double label : target.values)
        indicator.push_back(size_t(label) % kMostOutputs == k);
    }
  }
  for (std::vector<double>& values : outputs) {
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / double(values.size());
    for (double& value : values) value -= mean;
  }
  return outputs;
}

// The additive model's step for each bin, or none for a column that may be an id or the time.
std::vector<uint8_t> steps_of(const SampleColumn& column, size_t rows) {
  if (column.is_date || (!column.is_ordered && column.distinct >= kLeastIds)) return {};
  std::vector<uint8_t> steps(column.ranks.size());
  size_t count = std::clamp<size_t>(rows / 100, 3, kMostSteps);
  if (column.distinct > kMostSteps)
    count = std::min(count, std::max<size_t>(column.distinct / 10, 4));
  for (size_t bin = 0; bin < steps.size(); ++bin) {
    const bool has_own = !column.is_ordered || steps.size() <= count + 1;
    steps[bin] = static_cast<uint8_t>(has_own ? bin : column.ranks[bin] * count / 256);
  }
  return steps;
}

// One step of backfitting. It returns how far the sum of squares falls.
double remove_effect(const SampleColumn& column, std::span<const uint8_t> steps, double rate,
                     std::span<double> residuals) {
  std::array<double, 256> effects{}, counts{};
  for (size_t row = 0; row < residuals.size(); ++row)
    effects[steps[column.bins[row]]] += residuals[row], ++counts[steps[column.bins[row]]];
  double fall = 0;
  for (size_t step = 0; step < effects.size(); ++step) {
    const double sum =
        std::exchange(effects[step], rate * effects[step] / (counts[step] + kPriorRows));
    fall += effects[step] * (2 * sum - effects[step] * counts[step]);
  }
  for (size_t row = 0; row < residuals.size(); ++row)
    residuals[row] -= effects[steps[column.bins[row]]];
  return fall;
}

std::vector<double> sums_by(const RowNumbers& groups, std::span<const double> values) {
  std::vector<double> sums(groups.count);
  for (size_t row = 0; row < groups.of_row.size(); ++row)
    sums[groups.of_row[row]] += values.empty() ? 1 : values[row];
  return sums;
}

// Kish's effective number.
double effective_count(std::span<const double> sizes) {
  double sum = 0, squares = 0;
  for (const double size : sizes) sum += std::abs(size), squares += size * size;
  return squares > 0 ? sum * sum / squares : 0;
}

}  // namespace

std::vector<ColumnId> columns_to_search(const BinTable& table) {
  const Binning& binning = table.binning();
  const auto priority = [&](ColumnId id) -> size_t {
    const BinnedColumn& column = binning.columns[id];
    if (is_timestamp(binning.schema.features[column.feature].kind)) return kMaxBins + 2;
    return column.categorical ? kMaxBins + 1 : column.bins();
  };
  std::vector<ColumnId> ids(binning.columns.size());
  std::iota(ids.begin(), ids.end(), 0);
  std::ranges::stable_sort(ids, std::greater(), priority);
  ids.resize(std::min(ids.size(), kMostSearchedColumns));
  std::ranges::sort(ids);
  return ids;
}

ResidualTable::ResidualTable(const TrainingSet& sample, uint64_t seed)
    : Residuals{sample.rows(), centred_targets(sample)},
      key(random_key(seed, Purpose::kRelatedRows)) {
  const BinTable& table = *sample.bins->table;
  for (const ColumnId id : columns_to_search(table)) columns.push_back(read_column(table, id));
  for (const double rate : {0.5, 1.0, 1.0}) {
    for (SampleColumn& column : columns) {
      const std::vector<uint8_t> steps = steps_of(column, rows);
      for (std::vector<double>& output : residuals)
        column.main_effect += steps.empty() ? 0 : remove_effect(column, steps, rate, output);
    }
  }
  std::erase_if(columns, [&](const SampleColumn& column) {
    return column.distinct < 2 || table.binning().schema.derived.contains(column.feature);
  });
}

ResidualTable ResidualTable::runs(size_t most) const {
  ResidualTable some = *this;
  if (rows <= most) return some;
  const auto keep_runs = [&](auto& values) {
    for (size_t index = 1; index < kRuns; ++index)
      std::copy_n(&values[rows / kRuns * index], most / kRuns, &values[most / kRuns * index]);
    values.resize(some.rows = most / kRuns * kRuns);
  };
  for (SampleColumn& column : some.columns) keep_runs(column.bins);
  for (std::vector<double>& output : some.residuals) keep_runs(output);
  return some;
}

Dependence Residuals::dependence(const RowNumbers& groups) const {
  const std::vector<double> sizes = sums_by(groups, {});
  std::vector<double> by_group(groups.count);
  double covariance = 0, shrunk_covariance = 0, shrunk_variance = 0, paired = 0, all = 0;
  for (const std::vector<double>& output : residuals) {
    const std::vector<double> sums = sums_by(groups, output);
    for (size_t row = 0; row < rows; ++row) {
      const uint32_t group = groups.of_row[row];
      const double own = output[row], others = sums[group] - own;
      all += own * own;
      if (sizes[group] < 2) continue;
      const double shrunk_mean = others / sizes[group];
      paired += own * own, covariance += own * others / (sizes[group] - 1);
      by_group[group] += own * shrunk_mean;
      shrunk_covariance += own * shrunk_mean, shrunk_variance += shrunk_mean * shrunk_mean;
    }
  }
  if (!(shrunk_variance > 0 && paired > 0)) return {};
  return {covariance / paired,
          shrunk_covariance * std::abs(shrunk_covariance) / (shrunk_variance * all),
          effective_count(by_group)};
}

double Residuals::correlation_across(const RowNumbers& fine, const RowNumbers& coarse,
                                     double standard_errors) const {
  const std::vector<double> fine_sizes = sums_by(fine, {}), coarse_sizes = sums_by(coarse, {});
  std::vector<double> by_group(coarse.count);
  double variance = 0;
  for (const std::vector<double>& output : residuals) {
    const std::vector<double> fine_sums = sums_by(fine, output);
    const std::vector<double> coarse_sums = sums_by(coarse, output);
    for (size_t row = 0; row < rows; ++row) {
      const uint32_t inner = fine.of_row[row], outer = coarse.of_row[row];
      const double others = coarse_sizes[outer] - fine_sizes[inner];
      if (others == 0) continue;
      by_group[outer] += output[row] * (coarse_sums[outer] - fine_sums[inner]) / others;
      variance += output[row] * output[row];
    }
  }
  double covariance = 0, squares = 0;
  for (const double own : by_group) covariance += own, squares += own * own;
  return covariance > standard_errors * std::sqrt(squares) ? covariance / variance : 0;
}

RowNumbers number_distinct(std::span<const uint64_t> hashes) {
  const size_t mask = std::bit_ceil(2 * hashes.size() + 1) - 1;
  std::vector<RowId> first_rows(mask + 1, kNone);  // open addressing
  RowNumbers numbers{std::vector<uint32_t>(hashes.size())};
  for (RowId row = 0; row < hashes.size(); ++row) {
    size_t slot = hashes[row] & mask;
    while (first_rows[slot] != kNone && hashes[first_rows[slot]] != hashes[row])
      slot = (slot + 1) & mask;
    if (first_rows[slot] == kNone)
      first_rows[slot] = row, numbers.of_row[row] = uint32_t(numbers.count++);
    numbers.of_row[row] = numbers.of_row[first_rows[slot]];
  }
  return numbers;
}

std::vector<RowId> permutation(size_t rows, RandomKey key) {
  std::vector<RowId> order = selected_rows({}, rows);
  for (RowId row = 1; row < rows; ++row) std::swap(order[row], order[key.draw_below(row, row + 1)]);
  return order;
}

std::vector<BinId> bins_of(const BinTable& table, ColumnId id) {
  std::vector<BinId> all;
  all.reserve(table.rows());
  std::vector<uint8_t> scratch;
  const bool is_wide = table.binning().columns[id].wide();
  for (size_t block = 0; block < table.blocks(); ++block) {
    const uint8_t* bins = table.bins(block, id, scratch);
    for (size_t i = 0; i < table.rows_of(block).size(); ++i)
      all.push_back(bin_at(bins, i, is_wide));
  }
  return all;
}

}  // namespace sapwood::train
