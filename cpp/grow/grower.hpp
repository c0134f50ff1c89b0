// Grows one tree, a batch of nodes at a time.
//
// The tree is the one that splitting a single node at a time would give: the best leaf first, or
// the best leaf of the shallowest level. Neither the size of the batches nor the number of slots
// changes it. Growing leaf-wise, a batch may run ahead of that order; work that the leaf limit then
// rules out is dropped.
#pragma once

#include <limits>

#include "grow/backend.hpp"

namespace sapwood {

enum class GrowPolicy { kDepthwise, kLeafwise, kSymmetric };

inline constexpr size_t kNoLimit = std::numeric_limits<size_t>::max();

struct GrowSettings {
  GrowPolicy policy = GrowPolicy::kDepthwise;
  size_t max_depth = kNoLimit;
  size_t max_leaves = kNoLimit;
  int64_t min_leaf_rows = 1;
  // If it is not 0, splits are undone from the leaves up while they gain no more than this.
  double pruned_gain = 0;

  bool could_split(int64_t rows, size_t depth) const {
    return depth < max_depth && rows >= 2 * min_leaf_rows;
  }
};

// `rows` is the number in the root, over all workers.
GrownTree grow(Backend& backend, const GrowSettings& settings,
               const TreeConstraints& tree_constraints, int64_t rows);

}  // namespace sapwood
