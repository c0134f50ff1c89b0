// What the grower needs of a device: to divide rows, and to find splits, for a batch of nodes.
//
// The grower decides everything else, including which histograms are built, derived and kept.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "grow/constraints.hpp"

namespace sapwood {

using SlotId = uint32_t;  // a place for one node's histograms

inline constexpr size_t kMaxPoolBytes = size_t{1} << 30;

// The number of slots of `slot_words` 64-bit words in a histogram pool of this size.
inline size_t slots_within(size_t pool_bytes, size_t slot_words) {
  return std::clamp<size_t>(pool_bytes / (slot_words * sizeof(int64_t) + 1), 4, 4096);
}

// Divides a part between two new ones: `left`, and the one numbered after it.
struct NodeSplit {
  PartitionId partition;
  PartitionId left;
  const Split* split;
};

struct NodeSearch {
  PartitionId partition;  // its histograms are built from its rows, in `slot`
  SlotId slot;
  int64_t rows;
  const NodeConstraints* constraints;  // if its own split is wanted
  // If there is one, it holds the parent's histograms. Subtraction turns them into the sibling's,
  // whose split is wanted too.
  SlotId sibling_slot = kNone;
  PartitionId sibling = kNone;
  const NodeConstraints* sibling_constraints = nullptr;
  // Whether each slot must hold the histograms afterwards. The first implies the second.
  bool caches = true;
  bool caches_sibling = true;
};

struct BestSplits {
  Split own;
  Split sibling;
};

// Takes the place of a slot in a list, and one column's histogram there, cumulated if numeric.
using HistogramVisit = FunctionRef<void(size_t place, ColumnId, Histogram, size_t thread)>;

class Backend {
 public:
  virtual ~Backend() = default;

  // How many slots there are; at least 4.
  virtual size_t slots() const = 0;

  // How many leaves are worth expanding at once when growing leaf by leaf.
  virtual size_t leaf_batch() const = 0;

  // A node with fewer rows is quicker to sum again than its histograms are to store and fetch.
  virtual int64_t min_rows_to_cache() const { return 0; }

  virtual void apply_splits(std::span<const NodeSplit> node_splits) = 0;

  // On a tie the first column wins.
  virtual std::vector<BestSplits> find_splits(std::span<const NodeSearch> searches) = 0;

  // Symmetric trees are searched outside the backend. These two take all the tree's columns, or
  // `only` one. Each column's histograms are visited by one thread, in the order of the slots.
  virtual void build(std::span<const NodeSearch> searches, ColumnId only) = 0;
  virtual void read(std::span<const SlotId> slots, ColumnId only, HistogramVisit visit) = 0;
};

}  // namespace sapwood
