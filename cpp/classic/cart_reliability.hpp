// Guards CART against overfitting on high-cardinality categorical columns.
//
// The best subset of many small levels fits noise, and on an id column it fits anything. So we
// estimate the variance of the levels' true effects, as in a random-effects model, from the
// products of the residuals of two different cases in the same level. With no effect those products
// average 0, whatever the weights. A row that a bootstrap drew twice is one case, so it never pairs
// with itself. The *reliability* is that variance as a fraction of the variance of the levels'
// observed means. On new rows the difference between a split's sides shrinks by that fraction, so
// its gain shrinks by the square.
#pragma once

#include "classic/cart_splitter.hpp"

namespace sapwood::cart {

// With 12 levels or fewer, a subset split gains little more by chance than a threshold does.
inline bool has_many_levels(const RankedColumn& column) {
  return column.categorical && column.missing > 12;
}

struct ReliableLevels {
  double reliability;  // from 0 to 1
  // Sorted by rank. Singleton levels (those with one case) get the rank of missing values, unless
  // they are reliable. The split then learns from them where unseen levels should go.
  Entries entries;
};

// Each thread needs its own.
class Reliability {
 public:
  explicit Reliability(const Settings& settings)
      : by_sign_(settings.criterion == Criterion::kAbsolute),
        skips_missing_(settings.max_surrogates > 0) {}

  // `effect` is the variance of the levels' effects as estimated at the node's ancestors, since a
  // small node has too few pairs to estimate it. It is raised if this node shows a larger one. Call
  // node.prepare_sweep() first. The returned entries are valid until the next call.
  ReliableLevels assess(const NodeTargets& node, const SortedColumn& column, double& effect);

 private:
  // Weighted sums of squared residuals over some levels, scaled so that the node's weight is 1.
  struct Squares {
    double weight = 0;
    double total = 0;
    double between = 0;   // of the levels' means
    double effect = 0;    // of their true effects, from pairs of cases
    double variance = 0;  // of `effect`, if the levels have no true effect

    Squares& operator+=(const Squares& other);
    bool exceeds(double known_effect) const;  // by more than chance
  };

  double find_terms();
  Squares squares_of(Entries level);
  template <bool kClassifies>
  Squares squares_of(Entries level, size_t target);

  const bool by_sign_, skips_missing_;
  const NodeTargets* node_ = nullptr;
  // Indexed by [position][target]. For regression, the product of two cases' residuals is the
  // product of their terms. For classification it is the sum of their terms, plus 1 if they have
  // the same class.
  std::vector<double> terms_;
  std::vector<std::pair<double, double>> of_slot_;  // by slot: a level's sums of w and of w^2
  std::vector<Entry> pooled_, singles_;
};

}  // namespace sapwood::cart
