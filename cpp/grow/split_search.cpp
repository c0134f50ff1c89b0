#include "grow/split_search.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace sapwood {
namespace {

// A bit for each of eight bytes, set if it is above `limit`.
uint32_t bits_above(const uint8_t* bytes, uint8_t limit) {
  using Eight = uint8_t __attribute__((vector_size(8)));
  Eight own;
  std::memcpy(&own, bytes, sizeof own);
  const uint64_t weighted = bits_as<uint64_t>(own > limit) & 0x8040201008040201;
  return static_cast<uint32_t>(weighted * 0x0101010101010101 >> 56);
}

}  // namespace

void LevelRanking::set_category_sides(Split& split) const {
  const size_t words = ceil_div(rank_of_bin.size(), 32);
  std::vector<uint32_t> left(words), right(words);
  const auto last_left = static_cast<uint8_t>(std::min<size_t>(split.last_left, ranks));
  for (size_t word = 0; word < words; ++word) {
    uint32_t placed = 0, later = 0;
    for (size_t bit = 0; bit < 32; bit += 8) {
      const uint8_t* eight = rank_of_bin.data() + 32 * word + bit;
      placed |= bits_above(eight, 0) << bit;
      later |= bits_above(eight, last_left) << bit;
    }
    left[word] = placed & ~later, right[word] = later;
  }
  split.left_bins = BitSet(left), split.right_bins = BitSet(right);
}

SplitSearch::SplitSearch(const Context& context)
    : scan_(context.kernels<ScanKernels>()),
      histograms_(context.kernels<HistogramKernels>()),
      level_order_(context.kernels<LevelOrderKernels>()) {}

void SplitSearch::improve(Split& best, ColumnId id, bool categorical, Histogram histogram,
                          const SplitRules& rules) {
  if (!categorical) return void(improve_by_cut(best, id, histogram, rules, {}));
  const Histogram ranked = cumulate_by_rank(histogram, rank(histogram, rules));
  if (improve_by_cut(best, id, ranked, rules, ranking_.discount)) ranking_.set_category_sides(best);
}

bool SplitSearch::improve_by_cut(Split& best, ColumnId id, Histogram cumulated,
                                 const SplitRules& rules, Discount discount) {
  const Sums total = cumulated.at(cumulated.bins - 1);
  const double rival =
      best.found() && id < best.column ? std::nextafter(best.score, 0.0) : best.score;
  const double own = node_score(side_of(total), rules),
               least = min_split_score(side_of(total), rules);
  const double to_beat = std::max(
      rules.split_noise ? score_needed(rival, rules.split_noise.draw(), own) : rival, least);
  // The discount is applied after the scan, so the result cannot depend on what `best` held.
  Cut cut = scan_.best_cut(cumulated, rules, to_beat);
  if (cut.score > 0 && rules.split_noise) cut = scan_.best_noisy_cut(cumulated, rules);
  if (cut.score > 0) cut.score = discount.applied_to(cut.score, own);
  if (!(cut.score > to_beat)) return false;
  const AssessedCut assessed =
      assess(cut, total, cumulated.at(kMissingBin), cumulated.at(cut.last_left), rules);
  if (!(assessed.score > rival)) return false;
  best = {assessed, id};
  return true;
}

const LevelRanking& SplitSearch::rank(Histogram histogram, const SplitRules& rules) {
  const LevelTotals totals = level_order_.add_up(histogram);
  const LevelOrder order(totals);
  ranking_.rank_of_bin.assign(round_up(histogram.bins, 32), 0);
  if (totals.few()) {
    rank_by_sorting(histogram, order);
  } else {
    if (ratios_.size() < histogram.bins) ratios_.resize(histogram.bins);
    ranking_.rare_rank =
        level_order_.put_in_buckets(histogram, order, ratios_.data(), ranking_.rank_of_bin.data());
    ranking_.ranks = LevelOrder::kBuckets;
  }
  ranking_.discount = order.discount(rules);
  return ranking_;
}

Histogram SplitSearch::cumulate_by_rank(Histogram levels, const LevelRanking& ranking) {
  const Histogram ranked{ranked_, round_up(ranking.ranks + 1, Histogram::kBinMultiple)};
  std::fill_n(ranked_, ranked.words(), 0);
  ranked.add(kMissingBin, levels.at(kMissingBin));
  level_order_.add_by_rank(levels, ranking.rank_of_bin.data(), ranking.rare_rank, ranked);
  histograms_.cumulate(ranked);
  return ranked;
}

void SplitSearch::rank_by_sorting(Histogram levels, const LevelOrder& order) {
  std::pair<double, size_t> sorted[kFewLevels];
  size_t count = 0;
  for (size_t bin = 1; bin < levels.bins; ++bin) {
    if (levels.rows()[bin] > 0) sorted[count++] = {order.ratio(levels.at(bin)), bin};
  }
  std::sort(sorted, sorted + count);
  for (size_t i = 0; i < count; ++i) ranking_.rank_of_bin[sorted[i].second] = uint8_t(i + 1);
  ranking_.ranks = count;
  ranking_.rare_rank = 0;
}

}  // namespace sapwood
