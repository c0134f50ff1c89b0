#include "data/binning.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "data/bin_table.hpp"
#include "data/row_table.hpp"
#include "support/harness.hpp"
#include "support/machine.hpp"
#include "support/training.hpp"

namespace sapwood::test {
namespace {

constexpr size_t kSampledRows = 400'000;  // enough that cuts come from a sample

size_t stored_bin(const uint8_t* bytes, bool wide) {
  BinId bin = 0;
  std::memcpy(&bin, bytes, wide ? 2 : 1);
  return bin;
}

TEST(binning_does_not_depend_on_batches_or_threads) {
  const Table table = random_table({150'000, 3, {9}}, 1);
  Context serial({});
  const Binning expected = bin(serial, table);
  CHECK_EQ(expected.columns.size(), 4);
  for (const auto& [threads, batch] : {std::pair<size_t, size_t>{1, 37}, {2, 1025}, {5, 100'000}}) {
    Context context({.threads = threads});
    const Binning found = bin(context, table, 255, batch);
    CHECK_EQ(found.columns.size(), 4);
    for (size_t id = 0; id < 4; ++id) {
      CHECK_ITEMS(found.columns[id].cuts, expected.columns[id].cuts);
      CHECK_ITEMS(found.columns[id].levels, expected.columns[id].levels);
    }
  }
}

TEST(sampling_keeps_the_quantiles_the_rare_values_and_the_extremes) {
  Table table = random_table({kSampledRows, 1}, 2);
  std::vector<double> mostly_zero(kSampledRows), many_rare(kSampledRows);
  for (size_t i = 1; i <= 100; ++i) mostly_zero[i * 3001] = static_cast<double>(i);
  for (size_t i = 1; i <= 1500; ++i) many_rare[i * 251] = static_cast<double>(i);
  table.add(mostly_zero);
  table.add(many_rare);
  table.columns[0][12] = -kInfinity;
  table.columns[0][13] = kInfinity;
  Context context({});
  const Binning binning = bin(context, table);

  std::vector<size_t> counts(256);
  for (const double x : table.columns[0]) ++counts.at(plain_bin(binning.columns[0], x));
  CHECK(counts[1] == 1 && counts[255] == 1);
  // Between the tails, which have 29 cuts each at most, the bins share the rest alike.
  const size_t between = std::accumulate(&counts[31], &counts[226], size_t{0});
  CHECK_LT(0.9 * kSampledRows, between);
  for (size_t b = 2; b < 255; ++b) CHECK_LT(counts[b], between / 195 + 400);
  for (size_t i = 0; i <= 100; ++i) CHECK_EQ(plain_bin(binning.columns[1], double(i)), i + 1);
  CHECK_EQ(binning.columns[2].cuts.size(), 254);
}

TEST(only_columns_that_vary_are_binned) {
  Table table;
  table.add({4, 4, 4});
  table.add({kNaN, kNaN, kNaN});
  table.add({4, kNaN, 4});
  table.add({0.0, -0.0, 0.0});
  table.add({1, 1, 1}, 3);
  table.add({1, -1, 1}, 3);
  Context context({});
  std::vector<FeatureId> features;
  for (const BinnedColumn& column : bin(context, table).columns) features.push_back(column.feature);
  CHECK_ITEMS(features, std::vector{2, 5});
}

void check_a_bin_for_each(ValueType type, const std::vector<int64_t>& ascending) {
  MemorySource source({ascending.size(), {{type, strided(ascending)}}}, 7);
  Context context({});
  const Binning binning = choose_binning(context, source, {{{"id"}}}, {});
  CHECK_EQ(binning.columns.size(), 1);
  const BinTable table(context, source, binning);
  std::vector<uint8_t> scratch;
  const uint8_t* bins = table.bins(0, 0, scratch);
  for (size_t i = 0; i < ascending.size(); ++i) CHECK_EQ(bins[i], i + 1);
}

TEST(integers_past_the_range_of_exact_doubles_stay_apart) {
  for (const ValueType type : {ValueType::kInt64, ValueType::kUInt64, ValueType::kTicks}) {
    for (const int64_t first : {int64_t{1'700'000'000'000'000'001}, -(int64_t{1} << 62) - 777}) {
      std::vector<int64_t> values(200);
      for (size_t i = 0; i < values.size(); ++i) values[i] = first + static_cast<int64_t>(i);
      check_a_bin_for_each(type, values);
    }
  }
}

TEST(a_sentinel_far_from_the_other_integers_does_not_merge_them) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  check_a_bin_for_each(ValueType::kInt64, {0, 1, 2, 3, kMost});
  check_a_bin_for_each(ValueType::kInt64, {-kMost, 0, 1, 2, 3});
  check_a_bin_for_each(ValueType::kInt64, {-1, kMost - 2, kMost - 1, kMost});
}

void check_block(const BinTable& bins, const RowTable& by_row, const RowWindow& window,
                 const Table& table, size_t block) {
  const Range rows = bins.rows_of(block);
  std::vector<int> groups_holding(bins.binning().columns.size());
  for (const FeatureGroup& group : by_row.groups()) {
    const size_t width = group.wide ? 2 : 1;
    for (const auto& [id, bundle, offset, digit] : group.members) {
      const BinnedColumn& column = bins.binning().columns[id];
      ++groups_holding[id];
      std::vector<uint8_t> scratch;
      const uint8_t* own = bins.bins(block, id, scratch);
      CHECK_EQ(group.wide, column.bins() > 256);
      for (size_t i = 0; i < rows.size(); ++i) {
        const size_t expected = plain_bin(column, table.columns[column.feature][rows.begin + i]);
        CHECK_EQ(stored_bin(own + i * width, group.wide), expected);
        const uint8_t* row = window.rows_of(block, group) + i * group.stride;
        const size_t stored = stored_bin(row + offset, group.wide);
        CHECK_EQ(digit.joint_bins > 0 ? stored / digit.step % digit.bins : stored, expected);
      }
    }
  }
  CHECK_ITEMS(groups_holding, std::vector(groups_holding.size(), 1));
}

TEST(columns_and_feature_groups_hold_the_bins_of_a_plain_search) {
  for (const size_t rows : {2, 257, 9001}) {
    const Note note(rows, " rows");
    const Table table =
        random_table({rows, 35, {2, 2, 3, 5, 9, 15, 40, 255, 256, 700, 5000}}, rows);
    Context context({.threads = 3});
    const Binning binning = without_sparse_columns(bin(context, table));
    const ScratchFolder folder;
    const CacheOptions on_disk{{folder.path()}, 600'000};
    for (const auto& [batch, cache] : {std::pair(size_t{100}, CacheOptions{}),
                                       {kOneBatch, {}},
                                       {100, on_disk},
                                       {kOneBatch, on_disk}}) {
      MemorySource source(table.view(), batch);
      const BinTable bins(context, source, binning, cache);
      RowTable by_row(context, bins, 0);
      CHECK_EQ(bins.rows_of(bins.blocks() - 1).end, rows);
      size_t next = 0;
      by_row.for_each_window(BitSet(std::vector(2, ~0u)), [&](const RowWindow& window) {
        CHECK_EQ(window.blocks.begin, next);
        for (; next < window.blocks.end; ++next) check_block(bins, by_row, window, table, next);
      });
      CHECK_EQ(next, bins.blocks());
    }
  }
}

TEST(columns_of_few_bins_share_bytes) {
  const Table table = random_table({3000, 0, {2, 2, 2, 2, 2, 15, 15, 100}}, 1);
  Context context({});
  const Binning binning = without_sparse_columns(bin(context, table));
  MemorySource source(table.view(), kOneBatch);
  const BinTable bins(context, source, binning);
  const RowTable by_row(context, bins, 0);
  CHECK_EQ(by_row.groups().at(0).members.size(), 8);
  CHECK_EQ(by_row.groups().at(0).used, 4);
}

TEST(mostly_constant_columns_are_bundled_or_listed_or_dropped) {
  const Table table = random_table({3000, 2, {}, 90}, 1);
  Context context({});
  const Binning binning = bin(context, table);
  MemorySource source(table.view(), 700);
  const BinTable bins(context, source, binning);
  std::vector<uint8_t> scratch;
  for (ColumnId id = 0; id < binning.columns.size(); ++id) {
    const uint8_t* own = bins.bins(0, id, scratch);
    for (size_t row = 0; row < 3000; ++row)
      CHECK_EQ(own[row], plain_bin(binning.columns[id], table.columns[id][row]));
  }
  CHECK_LT(40, std::ranges::count_if(binning.columns, &BinnedColumn::is_sparse));
  const SparseGroupPlan plan = plan_sparse_groups(context, bins, 1),
                        strict = plan_sparse_groups(context, bins, 60);
  CHECK_ITEMS(plan.dense, std::vector{0, 1});
  CHECK(std::ranges::any_of(plan.bundles,
                            [](const SparseGroup& x) { return x.columns.size() >= 10; }));
  CHECK_LT(strict.listed.at(0).columns.size() + 15, plan.listed.at(0).columns.size());
}

TEST(the_rarest_levels_count_as_missing_when_bins_run_out) {
  constexpr size_t kLevels = kMaxBins + 9;
  std::vector<double> values;
  for (size_t level = 0; level < kLevels; ++level)
    values.insert(values.end(), level < 10 ? 1 : 2, double(level));
  Table table;
  table.add(values, kLevels);
  Context context({});
  const Binning binning = bin(context, table);
  for (size_t level = 0; level < kLevels; ++level) {
    CHECK_EQ(binning.columns[0].bin_of_level[level], level < 10 ? 0 : level - 9);
  }
}

}  // namespace
}  // namespace sapwood::test
