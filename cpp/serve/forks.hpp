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
  constexpr size_t kSteps = 3;  // before the rows that are still moving close ranks
  struct Walker {
    uint32_t row;
    NodeId id;
  };
  Walker moving[kPlaneRows], held[kPlaneRows];
  uint8_t moves[kPlaneRows], rests[kPlaneRows];
  for (uint32_t row = 0; row < at.size(); ++row) moving[row] = {row, 0};
  for (size_t count = at.size(), steps = 1; count > 0;) {
    // No store's place depends on a node, so no load waits for another row's miss.
    for (size_t step = 0; step < steps; ++step) {
      for (size_t i = 0; i < count; ++i) {
        const auto [row, id] = moving[i];
        const Fork fork = forks[id];
        const double value = values_of(row)(fork.feature);
        const bool goes = (value == value) & (fork.first_child != id);
        moving[i].id = id + (fork.first_child + (value > fork.threshold) - id) * goes;
        moves[i] = goes, rests[i] = fork.is_leaf;
      }
    }
    size_t moved = 0, holds = 0;
    for (size_t i = 0; i < count; ++i) {
      const Walker own = moving[i];
      const bool goes = moves[i], stops = rests[i];
      at[own.row] = own.id;
      moving[moved] = held[holds] = own;
      moved += goes;
      holds += !goes & !stops;
    }
    steps = moved > holds ? kSteps : 1;
    for (const auto [row, id] : std::span(held, holds)) {
      const Node& node = tree.nodes()[id];
      const uint32_t branch = branch_taken(tree, node, values_of(row));
      if (branch < kStopHere) moving[moved++] = {row, node.first_child + branch};
    }
    count = moved;
  }
}

}  // namespace sapwood
