// Surrogate splits, as rpart finds them: on each other column, the split that sends the most weight
// the way that the primary split does.
#pragma once

#include <optional>

#include "classic/cart_splitter.hpp"

namespace sapwood::cart {

class SurrogateSearch {
 public:
  // `sides` has each case's side by the primary split: 0, 1, or kNone if it lacks that column.
  SurrogateSearch(const NodeTargets& node, std::span<const uint32_t> sides);

  // The side that the primary split gives more weight, or kNone.
  uint32_t majority() const;

  // The column's best surrogate, or nullopt unless it beats sending all cases to the majority.
  std::optional<SplitRule> search(const SortedColumn& sorted, std::vector<Entry>& buffer) const;

 private:
  // Sums over the cases that the primary split gave a side.
  struct SideWeights {
    double weight[2] = {0, 0};
    size_t rows = 0;
  };

  void add(SideWeights& sums, Entries entries) const;
  double search_numbers(const RankedColumn& column, Entries known, const SideWeights& all,
                        SplitRule& rule) const;
  double search_levels(Entries known, const SideWeights& all, SplitRule& rule) const;

  const NodeTargets& node_;
  std::span<const uint32_t> sides_;
  double weight_[2] = {0, 0};
  // The side with the higher mean target. It is the last tie-breaker.
  uint32_t higher_side_ = 1;
};

}  // namespace sapwood::cart
