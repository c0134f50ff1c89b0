// The best split of one column, from its histogram.
//
// A numeric column is cut between two bins. A categorical column's levels are first put in the
// order that kernels/levels.hpp gives, and then cut in the same way.
#pragma once

#include <vector>

#include "grow/split.hpp"
#include "kernels/histogram.hpp"
#include "kernels/level_order.hpp"

namespace sapwood {

// The categories present in a node, ranked in the order in which they are cut.
struct LevelRanking {
  std::vector<uint8_t> rank_of_bin;  // from 1; 0 for the missing bin and absent levels
  uint8_t rare_rank = 0;             // the rank that rare levels share, or 0
  size_t ranks = 0;
  Discount discount;

  // Fills in the sides of a split whose `last_left` is a rank.
  void set_category_sides(Split& split) const;
};

// Keeps the better split, or on a tie the one from the earlier column.
inline void keep_better(Split& best, Split& other) {
  if (other.score > best.score || (other.score == best.score && other.column < best.column)) {
    best = std::move(other);
  }
}

// One thread's searcher.
class SplitSearch {
 public:
  explicit SplitSearch(const Context& context);

  // Replaces `best` if the column offers a higher score, or the same from an earlier column. A
  // numeric histogram must hold prefix sums.
  void improve(Split& best, ColumnId id, bool categorical, Histogram histogram,
               const SplitRules& rules);

  // Each result is valid until the next call.
  const LevelRanking& rank(Histogram levels, const SplitRules& rules);
  Histogram cumulate_by_rank(Histogram levels, const LevelRanking& ranking);

 private:
  void rank_by_sorting(Histogram levels, const LevelOrder& order);
  bool improve_by_cut(Split& best, ColumnId id, Histogram cumulated, const SplitRules& rules,
                      Discount discount);

  ScanKernels scan_;
  HistogramKernels histograms_;
  LevelOrderKernels level_order_;
  LevelRanking ranking_;
  std::vector<double> ratios_;
  alignas(64) int64_t ranked_[3 * kMaxScanBins];
};

}  // namespace sapwood
