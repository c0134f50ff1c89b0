#include "data/cuts.hpp"

#include <algorithm>
#include <cmath>

#include "support/harness.hpp"
#include "support/rng.hpp"

namespace sapwood::test {
namespace {

std::vector<ValueCount> evenly(size_t size) {
  std::vector<ValueCount> values;
  for (size_t i = 0; i < size; ++i) values.push_back({static_cast<double>(i), 1});
  return values;
}

std::vector<uint64_t> bin_counts(const std::vector<ValueCount>& values, size_t max_bins) {
  const std::vector<double> cuts = choose_cuts(values, max_bins);
  CHECK(std::is_sorted(cuts.begin(), cuts.end()));
  std::vector<uint64_t> counts(cuts.size() + 1);
  for (const auto& [value, count] : values) {
    counts[std::lower_bound(cuts.begin(), cuts.end(), value) - cuts.begin()] += count;
  }
  return counts;
}

TEST(a_threshold_separates_any_two_values) {
  constexpr double kMost = std::numeric_limits<double>::max();
  const double values[] = {-kInfinity,  -kMost, -1 - 0x1p-52, -1,    -1e-323,  -5e-324,
                           0,           5e-324, 1e-323,       1e-40, 1,        1 + 0x1p-52,
                           1 + 0x1p-51, 1e308,  1.7e308,      kMost, kInfinity};
  for (const double low : values) {
    for (const double high : values) {
      if (low >= high) continue;
      CHECK_LE(low, threshold_between(low, high));
      CHECK_LT(threshold_between(low, high), high);
    }
  }
  CHECK_EQ(threshold_between(1, 2), 1.5);
}

TEST(equal_counts_give_equal_bins) {
  CHECK_ITEMS(bin_counts(evenly(1000), 10), std::vector(10, 100));
  CHECK_ITEMS(bin_counts(evenly(255), 255), std::vector(255, 1));
}

TEST(heavy_values_and_infinities_get_bins_of_their_own) {
  std::vector<ValueCount> values = evenly(603);
  values.front().value = -kInfinity;
  values.back().value = kInfinity;
  values[201].count = 5000;
  CHECK_ITEMS(bin_counts(values, 9), std::vector{1, 100, 100, 5000, 100, 100, 100, 100, 1});
}

TEST(a_class_in_either_tail_is_cut_off_to_within_a_share_of_its_size) {
  for (const size_t rows : {2'000, 40'000, 131'000}) {
    const std::vector<double> cuts = choose_cuts(evenly(rows), 255);
    for (size_t rare = 1; rare < rows / 64; ++rare) {
      const Note note(rare, " of ", rows);
      for (const double ideal : {double(rare) - 0.5, double(rows - rare) - 0.5}) {
        const auto error = [&](double cut) { return std::abs(cut - ideal); };
        CHECK_LE(error(std::ranges::min(cuts, {}, error)), 0.2 * double(rare));
      }
    }
    CHECK_LE(double(std::ranges::max(bin_counts(evenly(rows), 255))), 1.3 * double(rows) / 255 + 1);
  }
}

TEST(equal_count_cuts_spend_nothing_on_the_tails) {
  const std::vector<double> cuts = choose_cuts(evenly(10'000), 100, 1, Spacing::kEqualCounts);
  CHECK_EQ(cuts.size(), 99u);
  for (size_t i = 0; i < cuts.size(); ++i) CHECK_EQ(cuts[i], 100.0 * double(i + 1) - 0.5);
}

TEST(a_wide_gap_gets_a_cut_and_a_repeated_value_a_bin) {
  Rng rng(2);
  for (int trial = 0; trial < 50; ++trial) {
    const Note note("trial ", trial);
    std::vector<ValueCount> values = evenly(20'000);
    const size_t gap = 1 + rng.below(values.size() - 1), code = 1 + rng.below(values.size() - 2);
    for (size_t i = gap; i < values.size(); ++i) values[i].value += 200;
    values[code].count = 10;
    const std::vector<double> cuts = choose_cuts(values, 255);
    for (const size_t i : {gap, code, code + 1})
      CHECK_EQ(std::ranges::count(cuts, threshold_between(values[i - 1].value, values[i].value)),
               1);
  }
}

TEST(no_bin_is_empty_and_there_are_at_most_max_bins) {
  Rng rng(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const Note note("trial ", trial);
    std::vector<ValueCount> values = evenly(2 + rng.below(400));
    const double heavy = rng.uniform();
    for (ValueCount& value : values) value.count = 1 + rng.below(rng.chance(heavy) ? 10'000 : 3);
    if (rng.chance(0.3)) values.front().value = -kInfinity;
    if (rng.chance(0.3)) values.back().value = kInfinity;
    const size_t max_bins = 2 + rng.below(trial % 2 ? 254 : 8);
    const std::vector<uint64_t> counts = bin_counts(values, max_bins);
    CHECK_LE(counts.size(), max_bins);
    CHECK_LE(2, counts.size());
    CHECK_EQ(std::count(counts.begin(), counts.end(), 0), 0);
    if (values.size() <= max_bins) CHECK_EQ(counts.size(), values.size());
  }
}

}  // namespace
}  // namespace sapwood::test
