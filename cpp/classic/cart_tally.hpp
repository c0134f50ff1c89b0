// The quick search of a column that has few ranks: the cases are counted by rank, and not sorted.
//
// It finds what Searcher finds, for Gini impurity or squared error with one target. Both are a
// variance: with d the left side's sums less its share of the node's, a cut gains
// |d|^2 * W / (W_left * W_right).
#pragma once

#include <optional>

#include "classic/cart_search.hpp"

namespace sapwood::cart {

// For one thread. The arguments must outlive it.
class Tally {
 public:
  Tally(const Problem& problem, const Settings& settings, const Limits& limits);

  bool suits(const NodeTargets& node, FeatureId feature) const {
    // Here a side's weight is the node's less the other's, so none may be lost in rounding.
    return usable_[feature] && node.output_of_slot.size() <= kMostClasses &&
           node.lightest > 1e-9 * node.total.weight && node.lightest > 1e-100;
  }

  // None if the column is constant at the node. `key` seeds a random split.
  std::optional<Split> search(const NodeTargets& node, FeatureId feature, RandomKey key);

 private:
  static constexpr size_t kMostRanks = 4096, kMostClasses = 64;

  // The weights of two classes, or a weight and a weighted sum.
  using Pair = double __attribute__((vector_size(16)));

  template <bool kMarks, class Code>
  void count(const Code* codes, size_t step);
  void list_marked(size_t ranks);
  void list_filled(size_t ranks);
  Split search_numbers(const RankedColumn& column, RandomKey key);
  Split search_levels(const RankedColumn& column);
  void pool(std::span<const Rank> ranks);
  Cut scan(std::span<const Rank> order);
  template <class Advance>
  Cut scan(std::span<const Rank> order, const Advance& advance);

  const Problem& problem_;
  const Limits& limits_;
  const bool random_, limited_;
  const size_t most_by_row_;     // a node of more cases reads whole lines of a column anyway
  std::vector<uint8_t> usable_;  // by feature

  const NodeTargets* node_ = nullptr;
  size_t pairs_ = 1;  // in a rank's cell
  // By rank. They are all 0 between searches.
  std::vector<Pair> cells_;
  std::vector<uint32_t> rows_;
  uint8_t marks_[kMostRanks] = {};

  std::span<Rank> present_;  // ascending
  std::vector<Rank> room_, order_;
  std::vector<double> gains_;
};

}  // namespace sapwood::cart
