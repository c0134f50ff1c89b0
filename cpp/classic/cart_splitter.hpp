// The best split of a CART node on one column.
//
// Missing values are handled in one of two ways. As in scikit-learn, they are tried on each side,
// and alone against the rest. As in rpart, they are left out of the search, for surrogates to
// place.
#pragma once

#include <memory>

#include "base/random.hpp"
#include "classic/cart_sweep.hpp"

namespace sapwood::cart {

// A column at a node: the entries that it lists, in order. Any other cases have its implied rank.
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

  // An entry for every case.
  Entries in_full(std::vector<Entry>& buffer) const;
};

struct Split {
  double gain = -kInfinity;
  FeatureId feature = 0;
  uint32_t missing_side = kNone;  // if one has been learnt
  double threshold = 0;
  std::vector<uint32_t> words = {};  // for a categorical column, as in ListedLevels
  Rank low = 0, high = 0;            // unless equal, the threshold is yet to be put between them
  double middle = 0;                 // as in Cut
  double discount = 1;               // the share of the gain that should hold on new rows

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

// For one thread. The arguments must outlive it.
std::unique_ptr<SortSplitter> make_sort_splitter(const Problem& problem, const Settings& settings,
                                                 const Limits& limits);

// rpart sends a value at the midpoint to the right.
double rpart_threshold(double low, double high);

}  // namespace sapwood::cart
