#include "kernels/scan.hpp"

#include "support/cells.hpp"
#include "support/harness.hpp"
#include "support/machine.hpp"
#include "support/rng.hpp"

namespace sapwood::test {
namespace {

Cut scan(Isa isa, const std::vector<Sums>& bins, const SplitRules& rules, double to_beat = 0) {
  PlainHistogram histogram(bins.size());
  for (size_t bin = 0; bin < bins.size(); ++bin) histogram.view().add(bin, bins[bin]);
  histogram.cumulate();
  return kernels_for<ScanKernels>(isa).best_cut(histogram.view(), rules, to_beat);
}

double score_of(const std::vector<Sums>& bins, size_t last_left, bool missing_left,
                const SplitRules& rules) {
  Sums sides[2];
  for (size_t bin = 0; bin < bins.size(); ++bin) {
    Sums& side = sides[bin == 0 ? missing_left : bin <= last_left];
    side = side + bins[bin];
  }
  return plain_score(sides[1], sides[0], rules);
}

TEST(the_scan_finds_the_best_cut_that_trying_each_finds) {
  Rng rng(1);
  for (size_t size = 2; size <= 3 * kMaxScanBins; size += size < kMaxScanBins + 2 ? 1 : 101) {
    const Note note(size, " bins");
    std::vector<Sums> bins(size);
    for (Sums& bin : bins) {
      const int64_t rows = rng.between(0, 3);
      bin = {rows * rng.between(-1000, 1000), rows * rng.between(0, 100), rows};
    }
    const SplitRules rules{.l1 = size % 2 ? 0 : 500.0,
                           .l2 = size % 3 ? 0 : 70.0,
                           .min_rows = 1 + double(rng.below(size)),
                           .min_hessian = 1 + double(rng.below(50 * size))};
    double best = 0;
    for (size_t bin = 0; bin < size; ++bin) {
      best = std::max({best, score_of(bins, bin, false, rules), score_of(bins, bin, true, rules)});
    }
    for_each_isa([&](Isa isa) {
      const Cut cut = scan(isa, bins, rules);
      CHECK_NEAR(cut.score, best, best * 1e-14);
      if (best > 0)
        CHECK_NEAR(score_of(bins, cut.last_left, cut.missing_left, rules), best, best * 1e-14);
      CHECK_EQ(cut.score, scan(Isa::kPortable, bins, rules).score);
      CHECK_EQ(scan(isa, bins, rules, cut.score).score, 0.0);
    });
  }
}

TEST(on_a_tie_missing_rows_go_right_and_then_the_lowest_cut_wins) {
  for_each_isa([](Isa isa) {
    const Cut even = scan(isa, {{0, 1, 1}, {}, {-9, 1, 1}, {}, {}, {9, 1, 1}}, {.l2 = 1});
    CHECK(even.last_left == 2 && !even.missing_left);
    const Cut apart = scan(isa, {{9, 1, 1}, {-4, 1, 1}, {-4, 1, 1}, {}}, {.l2 = 1});
    CHECK(apart.last_left == 2 && !apart.missing_left);
  });
}

}  // namespace
}  // namespace sapwood::test
