// The sort-based splitter: finds a CART node's best split on one column from its sorted entries.
//
// Without surrogates, missing values are handled as in scikit-learn: they are tried on each side,
// and alone against all other values. With surrogates they are left out of the search, as in rpart.
#pragma once

#include <memory>

#include "base/random.hpp"
#include "classic/cart_sweep.hpp"

namespace sapwood::cart {

// A column's entries at a node, sorted by rank. In a mostly zero column, the cases that have no
// entry all have the rank `column.implied`.
struct SortedColumn {
  FeatureId feature;
  const RankedColumn& column;
  Entries entries;
  size_t rows;

  size_t implied() const { return rows - entries.size(); }
  bool is_constant() const {
    return entries.empty() || (entries.front().rank == entries.back().rank &&
                               (implied() == 0 || entries.front().rank == column.implied));
  }

  // The entries with the implied cases added. The result may point into `buffer`.
  Entries in_full(std::vector<Entry>& buffer) const;
};

struct Split {
  double gain = -kInfinity;
  FeatureId feature = 0;
  uint32_t missing_side = kNone;  // kNone unless the search learnt a side for missing values
  double threshold = 0;
  std::vector<uint32_t> words = {};  // for a categorical column, as in ListedLevels
  // If these differ, `threshold` is not set yet, and is to lie between these two ranks.
  Rank low = 0, high = 0;
  double middle = 0;    // as in Cut
  double discount = 1;  // the share of the gain that should hold on new rows

  // Splits are ranked by this.
  double score() const { return gain * discount; }
  explicit operator bool() const { return gain > -kInfinity; }
  SplitRule rule() const;
};

class SortSplitter {
 public:
  virtual ~SortSplitter() = default;

  // The column must not be constant. `key` seeds a random split.
  virtual Split search(const NodeTargets& node, const SortedColumn& column, Constraint constraint,
                       RandomKey key) = 0;
};

// Each thread needs its own. The arguments must outlive it.
std::unique_ptr<SortSplitter> make_sort_splitter(const Problem& problem, const Settings& settings,
                                                 const Limits& limits);

// rpart sends a value at the midpoint to the right.
double rpart_threshold(double low, double high);

}  // namespace sapwood::cart
