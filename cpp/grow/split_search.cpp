#include "grow/split_search.hpp"

#include <algorithm>
#include <tuple>

namespace sapwood {

SplitSearch::SplitSearch(const Context& context)
    : scan_(context.kernels<ScanKernels>()), histograms_(context.kernels<HistogramKernels>()) {}

void SplitSearch::improve(Split& best, ColumnId id, bool categorical, Histogram histogram,
                          const SplitRules& rules) {
  if (categorical) return improve_by_subset(best, id, histogram, rules);
  improve_by_cut(best, id, histogram, rules, {});
}

bool SplitSearch::improve_by_cut(Split& best, ColumnId id, Histogram cumulated,
                                 const SplitRules& rules, Discount discount) {
  const Sums total = cumulated.at(cumulated.bins - 1);
  const double to_beat = std::max(best.score, least_score(side_of(total), rules));
  // The discount is applied after the scan, so the result cannot depend on what `best` held.
  Cut cut = scan_.best_cut(cumulated, rules, to_beat);
  if (cut.score > 0) cut.score = discount.applied_to(cut.score, node_score(side_of(total), rules));
  if (!(cut.score > to_beat)) return false;
  const int64_t* rows = cumulated.rows();
  best = {assess(cut, total, rows[kMissingBin], rows[cut.last_left], rules), id};
  return true;
}

void SplitSearch::improve_by_subset(Split& best, ColumnId id, Histogram histogram,
                                    const SplitRules& rules) {
  levels_.resize(histogram.bins);
  size_t present = 0;
  for (size_t bin = 1; bin < histogram.bins; ++bin) {
    levels_[present].bin = static_cast<BinId>(bin);
    present += histogram.rows()[bin] > 0;
  }
  levels_.resize(present);
  LevelTotals totals;
  for (const Level& level : levels_) totals = totals + LevelTotals::of(histogram.at(level.bin));
  const LevelOrder order(totals);
  for (Level& level : levels_) level.ratio = order.ratio(histogram.at(level.bin));
  const size_t ranks = totals.few() ? rank_by_sorting() : rank_by_bucket(order);

  alignas(64) int64_t words[3 * kMaxScanBins];
  const Histogram ranked{words, round_up(ranks + 1, Histogram::kBinMultiple)};
  std::fill_n(words, ranked.words(), 0);
  ranked.add(kMissingBin, histogram.at(kMissingBin));
  for (const Level& level : levels_) ranked.add(level.rank, histogram.at(level.bin));
  histograms_.cumulate(ranked);

  if (!improve_by_cut(best, id, ranked, rules, order.discount(rules))) return;
  best.left_bins = best.right_bins = BitSet(histogram.bins);
  for (const Level& level : levels_) {
    (level.rank <= best.last_left ? best.left_bins : best.right_bins).insert(level.bin);
  }
}

size_t SplitSearch::rank_by_sorting() {
  std::sort(levels_.begin(), levels_.end(), [](const Level& a, const Level& b) {
    return std::tie(a.ratio, a.bin) < std::tie(b.ratio, b.bin);
  });
  for (size_t i = 0; i < levels_.size(); ++i) levels_[i].rank = static_cast<BinId>(i + 1);
  return levels_.size();
}

size_t SplitSearch::rank_by_bucket(LevelOrder order) {
  double low = kInfinity, high = -kInfinity;
  for (const Level& level : levels_) {
    low = std::min(low, level.ratio);
    high = std::max(high, level.ratio);
  }
  order.span(low, high);
  for (Level& level : levels_) level.rank = order.bucket(level.ratio);
  return LevelOrder::kBuckets;
}

}  // namespace sapwood
