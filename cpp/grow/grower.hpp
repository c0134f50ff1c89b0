// Grows one tree depth-wise or leaf-wise, a batch of nodes at a time.
//
// The result is the tree that splitting one node at a time would give: the best leaf first, or the
// best leaf of the shallowest level. Neither the batch size nor the size of the histogram pool
// changes it. A leaf-wise batch expands leaves speculatively, and those that the leaf limit then
// rules out are dropped.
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
  // If positive, splits that gain no more than this are pruned, from the leaves up.
  double pruned_gain = 0;

  bool could_split(int64_t rows, size_t depth) const {
    return depth < max_depth && rows >= 2 * min_leaf_rows;
  }
};

// The size of a histogram pool that has room for all the open nodes of a tree.
size_t most_slots(const GrowSettings& settings);

// `rows` is the number in the root, over all workers.
GrownTree grow(Backend& backend, const GrowSettings& settings,
               const TreeConstraints& tree_constraints, int64_t rows);

}  // namespace sapwood
