// The quick search of a column that has few ranks: the cases are counted by rank, and not sorted.
//
// It finds what SortSplitter finds, for Gini impurity or squared error with one target. Both are a
// variance: with d the left side's sums less its share of the node's, a cut gains
// |d|^2 * W / (W_left * W_right).
#pragma once

#include <optional>

#include "classic/cart_histogram.hpp"
#include "classic/cart_splitter.hpp"

namespace sapwood::cart {

// For one thread. The arguments must outlive it.
class HistogramSplitter {
 public:
  HistogramSplitter(const Problem& problem, const Settings& settings, const Limits& limits);

  bool supports(const NodeTargets& node, FeatureId feature) const {
    return usable_[feature] && node.output_of_slot.size() <= HistogramBuilder::kMaxClasses &&
           node.has_similar_weights();
  }

  HistogramBuilder& builder() { return builder_; }

  // Leaves no split if the column is constant at the node. `key` seeds a random split. It clears
  // the counts. The split is written in place, since copying it would cost a small node a tenth of
  // its time.
  void search(const NodeTargets& node, FeatureId feature, const Histogram& histogram, RandomKey key,
              std::optional<Split>& split);

 private:
  void search_numbers(const RankedColumn& column, RandomKey key, Split& split);
  void search_levels(const RankedColumn& column, Split& split);
  void pool(std::span<const Rank> ranks);
  Cut scan(std::span<const Rank> order);
  template <class Advance>
  Cut scan(std::span<const Rank> order, const Advance& advance);

  const Problem& problem_;
  const Limits& limits_;
  const bool random_;
  const std::vector<uint8_t> usable_;  // by feature
  std::vector<double> gains_, lefts_;
  HistogramBuilder builder_;

  const NodeTargets* node_ = nullptr;
  Histogram histogram_;
  std::vector<Rank> order_;
};

}  // namespace sapwood::cart
