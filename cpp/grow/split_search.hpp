// The best split of one column, from its histogram.
//
// A numeric column is cut between two bins. A categorical column's levels are first put in the
// order that kernels/levels.hpp gives, and then cut in the same way.
#pragma once

#include <vector>

#include "grow/split.hpp"
#include "kernels/histogram.hpp"
#include "kernels/levels.hpp"

namespace sapwood {

// One thread's searcher.
class SplitSearch {
 public:
  explicit SplitSearch(const Context& context);

  // Replaces `best` if the column offers a higher score. A numeric histogram must be cumulated.
  void improve(Split& best, ColumnId id, bool categorical, Histogram histogram,
               const SplitRules& rules);

 private:
  struct Level {
    double ratio;
    BinId bin;
    BinId rank;
  };

  void improve_by_subset(Split& best, ColumnId id, Histogram histogram, const SplitRules& rules);
  size_t rank_by_sorting();
  size_t rank_by_bucket(LevelOrder order);
  bool improve_by_cut(Split& best, ColumnId id, Histogram cumulated, const SplitRules& rules,
                      Discount discount);

  ScanKernels scan_;
  HistogramKernels histograms_;
  std::vector<Level> levels_;  // those that the node's rows have
};

}  // namespace sapwood
