// The best split of one column, from its histogram.
//
// A numeric column is cut between two bins. A categorical column's levels are first put in order
// of gradient over Hessian, because the best subset is then a prefix (Fisher, 1958).
//
// With many levels the best subset fits noise: L levels of pure noise gain about 2L/pi times the
// noise variance. So beyond kFewLevels the ratios are shrunk towards the node's, and a split
// competes with its gain less a charge for that. The order is then needed only roughly, and comes
// from bucketing the ratios, with no sort.
#pragma once

#include <vector>

#include "grow/split.hpp"
#include "kernels/histogram.hpp"
#include "kernels/scan.hpp"

namespace sapwood {

inline constexpr size_t kFewLevels = 32;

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
  size_t rank_few_levels(Histogram histogram);
  size_t rank_many_levels(Histogram histogram);
  double noise_gain(Histogram histogram, const SplitRules& rules) const;
  bool improve_by_cut(Split& best, ColumnId id, Histogram cumulated, const SplitRules& rules,
                      double handicap);

  ScanKernels scan_;
  HistogramKernels histograms_;
  std::vector<Level> levels_;  // those that the node's rows have
};

}  // namespace sapwood
