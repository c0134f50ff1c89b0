#include "grow/split_search.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace sapwood {

using Level = LevelRanking::Level;

void LevelRanking::name_sides(Split& split, size_t bins) const {
  split.left_bins = split.right_bins = BitSet(bins);
  for (const Level& level : levels) {
    (level.rank <= split.last_left ? split.left_bins : split.right_bins).insert(level.bin);
  }
}

SplitSearch::SplitSearch(const Context& context)
    : scan_(context.kernels<ScanKernels>()), histograms_(context.kernels<HistogramKernels>()) {}

void SplitSearch::improve(Split& best, ColumnId id, bool categorical, Histogram histogram,
                          const SplitRules& rules) {
  if (!categorical) return void(improve_by_cut(best, id, histogram, rules, {}));
  const Histogram ranked = cumulate_by_rank(histogram, rank(histogram, rules));
  if (improve_by_cut(best, id, ranked, rules, ranking_.discount))
    ranking_.name_sides(best, histogram.bins);
}

bool SplitSearch::improve_by_cut(Split& best, ColumnId id, Histogram cumulated,
                                 const SplitRules& rules, Discount discount) {
  const Sums total = cumulated.at(cumulated.bins - 1);
  const double rival =
      best.found() && id < best.column ? std::nextafter(best.score, 0.0) : best.score;
  const double own = node_score(side_of(total), rules), least = least_score(side_of(total), rules);
  const double to_beat =
      std::max(rules.luck ? score_needed(rival, rules.luck.noise(), own) : rival, least);
  // The discount is applied after the scan, so the result cannot depend on what `best` held.
  Cut cut = scan_.best_cut(cumulated, rules, to_beat);
  if (cut.score > 0 && rules.luck) cut = scan_.luckiest_cut(cumulated, rules);
  if (cut.score > 0) cut.score = discount.applied_to(cut.score, own);
  if (!(cut.score > to_beat)) return false;
  const AssessedCut assessed =
      assess(cut, total, cumulated.at(kMissingBin), cumulated.at(cut.last_left), rules);
  if (!(assessed.score > rival)) return false;
  best = {assessed, id};
  return true;
}

const LevelRanking& SplitSearch::rank(Histogram histogram, const SplitRules& rules) {
  ranking_.levels.resize(histogram.bins);
  size_t present = 0;
  for (size_t bin = 1; bin < histogram.bins; ++bin) {
    ranking_.levels[present].bin = static_cast<BinId>(bin);
    present += histogram.rows()[bin] > 0;
  }
  ranking_.levels.resize(present);
  LevelTotals totals;
  for (const Level& level : ranking_.levels)
    totals = totals + LevelTotals::of(histogram.at(level.bin));
  const LevelOrder order(totals);
  for (Level& level : ranking_.levels) level.ratio = order.ratio(histogram.at(level.bin));
  ranking_.ranks = totals.few() ? rank_by_sorting() : rank_by_bucket(order);
  ranking_.discount = order.discount(rules);
  return ranking_;
}

Histogram SplitSearch::cumulate_by_rank(Histogram levels, const LevelRanking& ranking) {
  const Histogram ranked{ranked_, round_up(ranking.ranks + 1, Histogram::kBinMultiple)};
  std::fill_n(ranked_, ranked.words(), 0);
  ranked.add(kMissingBin, levels.at(kMissingBin));
  for (const Level& level : ranking.levels) ranked.add(level.rank, levels.at(level.bin));
  histograms_.cumulate(ranked);
  return ranked;
}

size_t SplitSearch::rank_by_sorting() {
  std::sort(ranking_.levels.begin(), ranking_.levels.end(), [](const Level& a, const Level& b) {
    return std::tie(a.ratio, a.bin) < std::tie(b.ratio, b.bin);
  });
  for (size_t i = 0; i < ranking_.levels.size(); ++i)
    ranking_.levels[i].rank = static_cast<BinId>(i + 1);
  return ranking_.levels.size();
}

size_t SplitSearch::rank_by_bucket(LevelOrder order) {
  double low = kInfinity, high = -kInfinity;
  for (const Level& level : ranking_.levels) {
    low = std::min(low, level.ratio);
    high = std::max(high, level.ratio);
  }
  order.span(low, high);
  for (Level& level : ranking_.levels) level.rank = order.bucket(level.ratio);
  return LevelOrder::kBuckets;
}

}  // namespace sapwood
