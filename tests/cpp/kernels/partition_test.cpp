#include "kernels/partition.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/bit_set.hpp"
#include "support/harness.hpp"
#include "support/machine.hpp"
#include "support/rng.hpp"

namespace sapwood::test {
namespace {

constexpr size_t kBlockRows = 65536;
constexpr size_t kCounts[] = {0, 1, 15, 16, 17, 33, 255, 257, 1000, kBlockRows};

void check_route(const Route& route, const std::vector<uint8_t>& goes_left, Rng& rng) {
  for (const size_t count : kCounts) {
    const Note note(count, " rows");
    std::vector<LocalRow> rows, expected;
    std::vector<NodeId> expected_leaves(kBlockRows);
    for (size_t i = 0; i < count; ++i) {
      const Range choices = piece({0, kBlockRows}, i, count);
      rows.push_back(static_cast<LocalRow>(choices.begin + rng.below(choices.size())));
      expected_leaves[rows[i]] = goes_left[rows[i]] ? 7 : 8;
    }
    expected = rows;
    const auto middle = std::stable_partition(expected.begin(), expected.end(),
                                              [&](LocalRow row) { return goes_left[row]; });
    const auto lefts = middle - expected.begin();
    // The next node's rows follow these in the list, and must not be touched.
    for (auto* list : {&rows, &expected}) list->insert(list->end(), 32, 12345);
    for_each_isa([&](Isa isa) {
      const auto kernels = kernels_for<PartitionKernels>(isa);
      std::vector<NodeId> leaves(kBlockRows);
      kernels.label(route, rows.data(), count, 7, leaves.data());
      CHECK(leaves == expected_leaves);
      std::vector<LocalRow> moved = rows, scratch(count + PartitionKernels::kScratchSlack);
      CHECK_EQ(kernels.partition(route, moved.data(), count, scratch.data()), lefts);
      CHECK_ITEMS(moved, expected);
    });
  }
}

TEST(partition_and_label_follow_cuts_and_subsets) {
  Rng rng(1);
  for (const size_t bins : {5, 256, 65536}) {
    const size_t width = bins > 256 ? 2 : 1;
    std::vector<BinId> values(kBlockRows);
    std::vector<uint8_t> column(kBlockRows * width + 64), goes_left(kBlockRows);
    for (size_t row = 0; row < kBlockRows; ++row) {
      values[row] = static_cast<BinId>(rng.chance(0.1) ? 0 : rng.below(bins));
      std::memcpy(&column[row * width], &values[row], width);
    }
    BitSet against(bins);
    for (size_t bin = 1; bin < bins; ++bin) {
      if (rng.chance(0.5)) against.insert(bin);
    }
    for (const bool missing_left : {false, true}) {
      const Note note(bins, " bins and missing_left ", int{missing_left});
      Route route{column.data(), width == 2, missing_left};
      for (const size_t last_left : {size_t{1}, bins * 2 / 3, bins - 1}) {
        route.last_left = static_cast<BinId>(last_left);
        for (size_t row = 0; row < kBlockRows; ++row) {
          goes_left[row] = values[row] == 0 ? missing_left : values[row] <= last_left;
        }
        check_route(route, goes_left, rng);
      }
      route.against_missing = against.words().data();
      for (size_t row = 0; row < kBlockRows; ++row) {
        goes_left[row] = against.contains(values[row]) ? !missing_left : missing_left;
      }
      check_route(route, goes_left, rng);
    }
  }
}

TEST(list_rows_puts_the_sample_first_and_keeps_order) {
  constexpr RowId kFirst = 2'000'000'001;
  for (const double fraction : {0.0, 0.4, 1.0}) {
    const RowSample sample = row_sample(random_key(1, Purpose::kRowSample), fraction);
    for (const size_t count : kCounts) {
      std::vector<LocalRow> expected(count);
      std::iota(expected.begin(), expected.end(), LocalRow{0});
      const auto middle =
          std::stable_partition(expected.begin(), expected.end(),
                                [&](LocalRow row) { return sample.keeps(kFirst + row); });
      for_each_isa([&](Isa isa) {
        const auto list_rows = kernels_for<PartitionKernels>(isa).list_rows;
        std::vector<LocalRow> rows(count + 1), scratch(count + PartitionKernels::kScratchSlack);
        CHECK_EQ(list_rows(sample, kFirst, count, rows.data(), scratch.data()),
                 middle - expected.begin());
        CHECK_ITEMS(std::span(rows).first(count), expected);
        CHECK_EQ(rows.back(), 0);
      });
    }
  }
}

}  // namespace
}  // namespace sapwood::test
