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
    return usable_[feature] && node.output_of_slot.size() <= kMostClasses && node.is_even();
  }

  // Optional, before searching several columns of one node: fetches their ranks in one go.
  void fetch(const NodeTargets& node, std::span<const FeatureId> features);

  // None if the column is constant at the node. `key` seeds a random split. `place` is the
  // feature's among those fetched, or kNone.
  std::optional<Split> search(const NodeTargets& node, FeatureId feature, size_t place,
                              RandomKey key);

 private:
  static constexpr size_t kMostRanks = 4096, kMostClasses = 64;

  // The weights of two classes, or a weight and a weighted sum.
  using Pair = double __attribute__((vector_size(16)));

  static Pair pair_of(std::span<const double> sums, size_t pair) {
    return Pair{sums[2 * pair], 2 * pair + 1 < sums.size() ? sums[2 * pair + 1] : 0};
  }

  template <class Ranks>
  size_t count(const Ranks& rank_of, Rank skipped, bool marks);
  void fill_in(Rank rank, size_t rows);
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

  std::vector<uint8_t> fetched_;  // by place and case
  bool has_fetched_ = false;

  const NodeTargets* node_ = nullptr;
  size_t pairs_ = 1;  // in a rank's cell
  // By rank. They are all 0 between searches.
  std::vector<Pair> cells_;
  std::vector<uint32_t> rows_;
  uint64_t marks_[kMostRanks / 64] = {};

  std::span<Rank> present_;  // ascending
  std::vector<Rank> room_, order_;
  std::vector<double> gains_;
};

}  // namespace sapwood::cart
