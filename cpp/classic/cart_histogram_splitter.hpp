// The histogram splitter: finds the best split on a column with few ranks, without sorting.
//
// It finds the same split as SortSplitter, for Gini impurity or squared error with one target. Both
// are variances, so one formula serves. With W the node's weight, and d the left side's sums minus
// W_left / W of the node's, a cut gains |d|^2 * W / (W_left * W_right).
#pragma once

#include <optional>

#include "classic/cart_histogram.hpp"
#include "classic/cart_splitter.hpp"

namespace sapwood::cart {

// Each thread needs its own. The arguments must outlive it.
class HistogramSplitter {
 public:
  HistogramSplitter(const Problem& problem, const Settings& settings, const Limits& limits);

  static bool suits(const NodeTargets& node) {
    return node.output_of_slot.size() <= HistogramBuilder::kMaxClasses &&
           node.has_similar_weights();
  }
  bool supports(FeatureId feature) const { return usable_[feature]; }

  HistogramBuilder& builder() { return builder_; }

  // Sets `split`, or resets it if the column is constant at the node, and clears the histogram.
  // `key` seeds a random split. `split` is an output argument because copying it would cost a small
  // node a tenth of its time.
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
