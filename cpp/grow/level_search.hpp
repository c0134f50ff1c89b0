// The search for the one split that a level of a symmetric (oblivious) tree shares.
//
// A cut's gain is summed over the level's nodes in the order in which they are given, which fixes
// its rounding. A categorical column's categories keep the order that they have at the root.
#pragma once

#include "grow/backend.hpp"

namespace sapwood {

struct LevelNode {
  SlotId slot;  // that holds its histograms
  const NodeConstraints* constraints;
  Split* split;  // receives the level's split as it applies to this node, or none if it skips it
};

// `level` has the level's depth, the columns that it may use, and its split noise.
class LevelSearch {
 public:
  virtual ~LevelSearch() = default;

  // Fills the searches' slots: for all the tree's columns if `only` is kNone.
  virtual void build(std::span<const NodeSearch> searches, ColumnId only) = 0;

  // Called for each batch of the level's nodes.
  virtual void add_gains(const NodeConstraints& level, std::span<const LevelNode> nodes) = 0;

  // Chooses the level's split, and sets those of `nodes`. Returns its column, or kNone if no split
  // gains. Ties are broken as in a single node.
  virtual ColumnId choose(const NodeConstraints& level, std::span<const LevelNode> nodes) = 0;

  // Sets the splits of more nodes, whose histograms had to be built again.
  virtual void set_splits(std::span<const LevelNode> nodes) = 0;
};

}  // namespace sapwood
