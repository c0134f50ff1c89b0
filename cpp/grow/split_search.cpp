#include "grow/split_search.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <tuple>

namespace sapwood {
namespace {

// A level's ratio is shrunk as if it had this many more rows, all typical of the node.
constexpr double kPriorRows = 50;

// What a split gains by fitting noise, it loses again on new rows. So it is charged twice over.
constexpr double kOptimism = 2;

}  // namespace

SplitSearch::SplitSearch(const Context& context)
    : scan_(context.kernels<ScanKernels>()), histograms_(context.kernels<HistogramKernels>()) {}

void SplitSearch::improve(Split& best, ColumnId id, bool categorical, Histogram histogram,
                          const SplitRules& rules) {
  if (categorical) return improve_by_subset(best, id, histogram, rules);
  improve_by_cut(best, id, histogram, rules, 0);
}

bool SplitSearch::improve_by_cut(Split& best, ColumnId id, Histogram cumulated,
                                 const SplitRules& rules, double handicap) {
  const Sums total = cumulated.at(cumulated.bins - 1);
  const double least = least_score(side_of(total), rules);
  // The handicap is taken off after the scan, so the result cannot depend on what `best` held.
  const Cut cut = scan_.best_cut(cumulated, rules, std::max(best.score, least));
  if (!(cut.score - handicap > std::max(best.score, least))) return false;

  const int64_t missing_rows = cumulated.rows()[kMissingBin];
  const int64_t left_rows = cumulated.rows()[cut.last_left] - (cut.missing_left ? 0 : missing_rows);
  best = {.column = id,
          .score = cut.score - handicap,
          .gain = cut.score - handicap - node_score(side_of(total), rules),
          .last_left = cut.last_left,
          .left_bins = {},
          .right_bins = {},
          .missing_left = cut.missing_left,
          .saw_missing = missing_rows > 0,
          .left_rows = left_rows,
          .right_rows = total.rows - left_rows};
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
  const bool few = present <= kFewLevels;
  const size_t ranks = few ? rank_few_levels(histogram) : rank_many_levels(histogram);

  alignas(64) int64_t totals[3 * kMaxScanBins];
  const Histogram ranked{totals, round_up(ranks + 1, Histogram::kBinMultiple)};
  std::fill_n(totals, ranked.words(), 0);
  ranked.add(kMissingBin, histogram.at(kMissingBin));
  for (const Level& level : levels_) ranked.add(level.rank, histogram.at(level.bin));
  histograms_.cumulate(ranked);

  if (!improve_by_cut(best, id, ranked, rules, few ? 0 : noise_gain(histogram, rules))) return;
  best.left_bins = best.right_bins = BitSet(histogram.bins);
  for (const Level& level : levels_) {
    (level.rank <= best.last_left ? best.left_bins : best.right_bins).insert(level.bin);
  }
}

size_t SplitSearch::rank_few_levels(Histogram histogram) {
  for (Level& level : levels_) {
    const Side sums = side_of(histogram.at(level.bin));
    level.ratio = sums.g / std::max(sums.h, 0.5);  // a Hessian may have rounded to zero
  }
  std::sort(levels_.begin(), levels_.end(), [](const Level& a, const Level& b) {
    return std::tie(a.ratio, a.bin) < std::tie(b.ratio, b.bin);
  });
  for (size_t i = 0; i < levels_.size(); ++i) levels_[i].rank = static_cast<BinId>(i + 1);
  return levels_.size();
}

size_t SplitSearch::rank_many_levels(Histogram histogram) {
  Sums known;
  for (const Level& level : levels_) {
    const Sums sums = histogram.at(level.bin);
    known = {known.g + sums.g, known.h + sums.h, known.rows + sums.rows};
  }
  const Side node = side_of(known);
  const double prior_g = kPriorRows * node.g / node.rows;
  const double prior_h = kPriorRows * std::max(node.h, 0.5) / node.rows;
  double low = kInfinity, high = -kInfinity;
  for (Level& level : levels_) {
    const Side sums = side_of(histogram.at(level.bin));
    level.ratio = (sums.g + prior_g) / (sums.h + prior_h);
    low = std::min(low, level.ratio);
    high = std::max(high, level.ratio);
  }
  constexpr size_t kRanks = kMaxScanBins - 1;
  const double ranks_per_unit = high > low ? (kRanks - 0.5) / (high - low) : 0;
  for (Level& level : levels_) {
    level.rank = static_cast<BinId>(1 + static_cast<int>((level.ratio - low) * ranks_per_unit));
  }
  return kRanks;
}

// Uneven levels count as fewer: (sum of sqrt(n))^2 / (sum of n) of them.
double SplitSearch::noise_gain(Histogram histogram, const SplitRules& rules) const {
  double roots = 0, rows = 0;
  for (const Level& level : levels_) {
    const double count = exact_double(histogram.rows()[level.bin]);
    roots += std::sqrt(count);
    rows += count;
  }
  const double levels = std::max(roots * roots / rows - static_cast<double>(kFewLevels), 0.0);
  return kOptimism * 2 * std::numbers::inv_pi * levels * rules.noise;
}

}  // namespace sapwood
