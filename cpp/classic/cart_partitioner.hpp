// Stable partition of a node's cases: the left child's first, and then the right child's.
#pragma once

#include "classic/cart_splitter.hpp"

namespace sapwood::cart {

struct ChildSizes {
  uint32_t rows[2] = {};
  double weights[2] = {};
};

// Each thread needs its own.
class Partitioner {
 public:
  // The split's column must be coded, and the split must give every case a side.
  ChildSizes by_split(std::span<Case> cases, const RankedTable& table, const Split& split);

  // `sides` has each case's side. kNone stands for `rest`, and if that is kNone too the case goes
  // after both children. On return, `sides` holds each case's new position.
  ChildSizes by_sides(std::span<Case> cases, uint32_t rest, std::vector<uint32_t>& sides);

 private:
  template <class SideOf>
  ChildSizes by_rank(std::span<Case> cases, const RankedTable& table, FeatureId feature,
                     const SideOf& side_of);

  std::vector<Case> spare_;
  std::vector<uint8_t> is_marked_;  // by level; all 0 between calls
};

}  // namespace sapwood::cart
