// Splits and trees as they are while growing: in bins, and in the units of the rounded gradients.
#pragma once

#include <vector>

#include "base/bit_set.hpp"
#include "data/binning.hpp"
#include "kernels/scan.hpp"

namespace sapwood {

// The rows of a node, as a backend numbers them. The root's are part 0.
using PartitionId = uint32_t;

// The splits of one node are compared by score.
struct Split : AssessedCut {
  ColumnId column = kNone;
  BitSet left_bins = {};  // categorical: the levels that the node's rows have, by side
  BitSet right_bins = {};
  double threshold = kNaN;  // numeric, if it was not found from bins
  uint32_t level = kNone;   // in a symmetric tree: the splits of one level are alike

  bool found() const { return column != kNone; }

  // The levels that go the other way from missing values. All other levels go with them.
  const BitSet& against_missing() const { return missing_left ? right_bins : left_bins; }
};

struct GrownNode {
  Split split;
  NodeId left = kNone;  // the right child is the next node
  int64_t rows = 0;
  PartitionId partition = kNone;  // none where the parent's rows never needed dividing

  bool is_leaf() const { return left == kNone; }
};

// Nodes in breadth-first order.
using GrownTree = std::vector<GrownNode>;

}  // namespace sapwood
