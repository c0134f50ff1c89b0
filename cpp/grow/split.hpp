// Splits and trees during growth, in terms of bins and quantized gradients.
#pragma once

#include <vector>

#include "base/bit_set.hpp"
#include "data/binning.hpp"
#include "kernels/scan.hpp"

namespace sapwood {

// Identifies a node's set of rows in a backend. The root's is 0.
using PartitionId = uint32_t;

// The splits of one node are compared by score.
struct Split : AssessedCut {
  ColumnId column = kNone;
  BitSet left_bins = {};  // categorical: the levels present in the node, by side
  BitSet right_bins = {};
  double threshold = kNaN;  // numeric, if it was not found from bins
  uint32_t level = kNone;   // in a symmetric tree: the depth, whose splits share one test

  bool found() const { return column != kNone; }

  // The levels that go the other way from missing values. All other levels go with them.
  const BitSet& against_missing() const { return missing_left ? right_bins : left_bins; }
};

struct GrownNode {
  Split split;
  NodeId left = kNone;  // the right child is the next node
  int64_t rows = 0;
  PartitionId partition = kNone;  // kNone if the parent's rows were never partitioned

  bool is_leaf() const { return left == kNone; }
};

// Nodes in breadth-first order.
using GrownTree = std::vector<GrownNode>;

}  // namespace sapwood
