// The way through any tree for a block of rows, on their raw values.
//
// The rows go down together, a level at a time, so that one row's wait for memory overlaps the
// others'. A node with more to it than one threshold holds its rows back for a plain step.
#pragma once

#include <numeric>

#include "serve/sweep.hpp"
#include "serve/walk.hpp"

namespace sapwood {

struct Fork {
  double threshold = kInfinity;  // a row above it takes the second child
  NodeId first_child = 0;        // the node itself, if it holds its rows back
  FeatureId feature : 31 = 0;
  uint32_t is_leaf : 1 = false;
};

// A fork for each node of a tree that has a split. All name features that the tree uses.
inline std::vector<Fork> forks_of(const Tree& tree) {
  std::vector<Fork> forks;
  forks.reserve(tree.nodes().size());
  for (const Node& node : tree.nodes()) {
    Fork fork{.first_child = static_cast<NodeId>(forks.size()), .is_leaf = node.is_leaf()};
    const Rule& rule = tree.rules()[node.is_leaf() ? 0 : node.first_rule];
    fork.feature = rule.feature & 0x7fff'ffff;
    if (node.children == 2 && rule.kind == RuleKind::kThresholds) {
      fork.threshold = tree.thresholds(rule)[0];
      fork.first_child = node.first_child;
    }
    forks.push_back(fork);
  }
  return forks;
}

// Gives each row the last node that it reaches whole. `values_of(row)` is as `descend` takes it.
template <class ValuesOf>
void descend_together(const Tree& tree, const Fork* forks, const ValuesOf& values_of,
                      std::span<NodeId> at) {
  uint32_t moving[kPlaneRows], held[kPlaneRows];
  std::ranges::fill(at, 0);
  std::iota(moving, moving + at.size(), 0);
  for (size_t count = at.size(); count > 0;) {
    size_t moved = 0, holds = 0;
    for (size_t i = 0; i < count; ++i) {
      const uint32_t row = moving[i];
      const NodeId id = at[row];
      const Fork fork = forks[id];
      const double value = values_of(row)(fork.feature);
      const bool moves = (value == value) & (fork.first_child != id);
      at[row] = id + (fork.first_child + (value > fork.threshold) - id) * moves;
      moving[moved] = held[holds] = row;
      moved += moves;
      holds += !moves & !fork.is_leaf;
    }
    for (const uint32_t row : std::span(held, holds)) {
      const Node& node = tree.nodes()[at[row]];
      const uint32_t branch = branch_taken(tree, node, values_of(row));
      if (branch >= kStopHere) continue;
      at[row] = node.first_child + branch;
      moving[moved++] = row;
    }
    count = moved;
  }
}

}  // namespace sapwood
