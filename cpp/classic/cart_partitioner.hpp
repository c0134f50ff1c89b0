// Puts the cases of a node's left side first, and then the right's, each in the order that it had.
#pragma once

#include "classic/cart_splitter.hpp"

namespace sapwood::cart {

struct ChildSizes {
  uint32_t rows[2] = {};
  double weights[2] = {};
};

// For one thread.
class Partitioner {
 public:
  // The column is coded, and the split places every case.
  ChildSizes by_split(std::span<Case> cases, const RankedTable& table, const Split& split);

  // A case whose side is kNone takes `rest`, and if that is kNone too, goes last. Each side is
  // turned into the case's new place.
  ChildSizes by_sides(std::span<Case> cases, uint32_t rest, std::vector<uint32_t>& sides);

 private:
  template <class SideOf>
  ChildSizes by_rank(std::span<Case> cases, const RankedTable& table, FeatureId feature,
                     const SideOf& side_of);

  std::vector<Case> spare_;
  std::vector<uint8_t> is_marked_;  // by level; all 0 between calls
};

}  // namespace sapwood::cart
