// The grower's interface to a device: row partitioning and split search for a batch of nodes.
//
// The grower decides everything else, including which histograms are built from rows, which come
// from histogram subtraction, and which are cached.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "grow/constraints.hpp"

namespace sapwood {

using SlotId = uint32_t;  // a slot of the histogram pool holds one node's histograms

inline constexpr size_t kMaxPoolBytes = size_t{1} << 30;
inline constexpr size_t kLeastSlots = 4;

// The number of slots of `slot_words` 64-bit words in a histogram pool of this size.
inline size_t slots_within(size_t pool_bytes, size_t slot_words) {
  return std::clamp<size_t>(pool_bytes / (slot_words * sizeof(int64_t) + 1), kLeastSlots, 4096);
}

// Splits a partition's rows between two new partitions, `left` and `left` + 1.
struct NodeSplit {
  PartitionId partition;
  PartitionId left;
  const Split* split;
};

// A request for the best split of one node and, through histogram subtraction, of its sibling.
struct NodeSearch {
  PartitionId partition;  // its histograms are built from its rows, in `slot`
  SlotId slot;
  int64_t rows;
  const NodeConstraints* constraints;  // null if its own split is not wanted
  // If set, this slot holds the parent's histograms. Subtraction turns them into the sibling's,
  // whose split is wanted too.
  SlotId sibling_slot = kNone;
  PartitionId sibling = kNone;
  const NodeConstraints* sibling_constraints = nullptr;
  // Whether each slot must still hold its histograms afterwards. `caches` implies `caches_sibling`.
  bool caches = true;
  bool caches_sibling = true;
};

struct BestSplits {
  Split own;
  Split sibling;
};

class Backend {
 public:
  virtual ~Backend() = default;

  // The size of the histogram pool; at least kLeastSlots.
  virtual size_t slots() const = 0;

  // How many leaves are worth expanding at once in leaf-wise growth.
  virtual size_t leaf_batch() const = 0;

  // Below this many rows, rebuilding a node's histograms is faster than caching them.
  virtual int64_t min_rows_to_cache() const { return 0; }

  virtual void apply_splits(std::span<const NodeSplit> node_splits) = 0;

  // On a tie the first column wins.
  virtual std::vector<BestSplits> find_splits(std::span<const NodeSearch> searches) = 0;
};

}  // namespace sapwood
