// How far a column of many levels can be relied on at a CART node.
//
// The best subset of many small levels fits noise, and that of an id fits anything. So the variance
// of the levels' true effects is estimated from the products of the residuals of two different
// cases in one level. Without an effect those average 0, whatever the weights, and a row that was
// drawn twice is one case. The *reliability* is that variance as a share of the variance of the
// levels' means. On new rows the gap between a split's sides shrinks by that share, and so its gain
// by the square.
#pragma once

#include "classic/cart_splitter.hpp"

namespace sapwood::cart {

// With fewer levels, chance gives a subset little more than it gives a threshold.
inline bool has_many_levels(const RankedColumn& column) {
  return column.categorical && column.missing > 12;
}

struct ReliableLevels {
  double reliability;  // from 0 to 1
  // In order. A level of one case is given the rank of missing values, unless such levels can be
  // relied on. The split then learns where the levels that it has not seen should go.
  Entries entries;
};

// For one thread.
class Reliability {
 public:
  explicit Reliability(const Settings& settings)
      : by_sign_(settings.criterion == Criterion::kAbsolute),
        skips_missing_(settings.max_surrogates > 0) {}

  // `effect` is the variance of the levels' effects as the nodes above have shown it, since a small
  // node has too few pairs to. It is raised if this node shows more. The node is laid out, and the
  // entries last until the next call.
  ReliableLevels assess(const NodeTargets& node, const SortedColumn& column, double& effect);

 private:
  // Weighted sums of squared residuals over some levels. The node's weight counts as 1.
  struct Squares {
    double weight = 0;
    double total = 0;
    double between = 0;   // of the levels' means
    double effect = 0;    // of their true effects, from pairs of cases
    double variance = 0;  // of that estimate, if they have none

    Squares& operator+=(const Squares& other);
    bool exceeds(double known_effect) const;  // by more than chance
  };

  double find_terms();
  Squares squares_of(Entries level);
  template <bool kClassifies>
  Squares squares_of(Entries level, size_t target);

  const bool by_sign_, skips_missing_;
  const NodeTargets* node_ = nullptr;
  // By place and target. For numbers, the product of two residuals is that of their terms. For
  // classes it is the sum of their terms, plus 1 if the class is the same.
  std::vector<double> terms_;
  std::vector<std::pair<double, double>> of_slot_;  // a level's weights, and their squares
  std::vector<Entry> pooled_, singles_;
};

}  // namespace sapwood::cart
