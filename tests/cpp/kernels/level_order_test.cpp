#include "kernels/level_order.hpp"

#include "support/cells.hpp"
#include "support/harness.hpp"
#include "support/machine.hpp"
#include "support/rng.hpp"

namespace sapwood::test {
namespace {

// A level has no rows, or from `least_rows` to 20.
PlainHistogram random_levels(size_t count, int64_t least_rows) {
  Rng rng(count);
  PlainHistogram levels(count);
  for (size_t bin = 0; bin < count; ++bin) {
    const int64_t rows = rng.below(4) == 0 ? 0 : rng.between(least_rows, 20);
    levels.view().add(bin, {rows * rng.between(-1000, 1000), rows * rng.between(0, 100), rows});
  }
  return levels;
}

void check_against_plain_loops(Histogram levels) {
  LevelTotals totals;
  for (size_t bin = 1; bin < levels.bins; ++bin) totals = totals + LevelTotals::of(levels.at(bin));
  CHECK(!totals.few());

  std::vector<size_t> present;
  for (size_t bin = 1; bin < levels.bins; ++bin) {
    if (levels.at(bin).rows > 0) present.push_back(bin);
  }
  LevelOrder order(totals);
  double low = kInfinity, high = -kInfinity;
  for (const size_t bin : present) {
    low = std::min(low, order.ratio(levels.at(bin)));
    high = std::max(high, order.ratio(levels.at(bin)));
  }
  order.span(low, high);
  std::vector<uint8_t> ranks(levels.bins);
  uint8_t rare_rank = 0;
  PlainHistogram ranked(kMaxScanBins);
  for (const size_t bin : present) {
    ranks[bin] = static_cast<uint8_t>(order.bucket(order.ratio(levels.at(bin))));
    if (levels.at(bin).rows < kRareRows) rare_rank = ranks[bin];
    ranked.view().add(ranks[bin], levels.at(bin));
  }

  for_each_isa([&](Isa isa) {
    const auto& kernels = kernels_for<LevelOrderKernels>(isa);
    const LevelTotals found = kernels.add_up(levels);
    CHECK(found.sums.g == totals.sums.g && found.sums.h == totals.sums.h);
    CHECK(found.sums.rows == totals.sums.rows && found.common_rows == totals.common_rows);
    CHECK(found.levels == totals.levels && found.roots == totals.roots);

    std::vector<double> room(levels.bins);
    std::vector<uint8_t> found_ranks(levels.bins, 9);
    CHECK_EQ(kernels.put_in_buckets(levels, LevelOrder(totals), room.data(), found_ranks.data()),
             rare_rank);
    CHECK_ITEMS(found_ranks, ranks);

    PlainHistogram found_ranked(kMaxScanBins);
    kernels.add_by_rank(levels, ranks.data(), rare_rank, found_ranked.view());
    CHECK_ITEMS(found_ranked.totals(), ranked.totals());
  });
}

TEST(many_levels_are_ranked_as_plain_loops_rank_them) {
  for (const size_t count : {70, 255, 512, 513, 3001}) {
    for (const int64_t least_rows : {int64_t{1}, kRareRows}) {
      const Note note(count, " levels of at least ", least_rows, " rows");
      check_against_plain_loops(random_levels(count, least_rows).view());
    }
  }
}

}  // namespace
}  // namespace sapwood::test
