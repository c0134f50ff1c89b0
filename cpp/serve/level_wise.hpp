// Level-wise traversal: takes a block of rows through any kind of tree, using their raw values.
//
// All the rows descend one level at a time, so that their cache misses overlap. At a node that is
// more than a single threshold, or where a value is missing, a row is held back and takes a step of
// the plain walk.
#pragma once

#include <numeric>

#include "serve/traversal.hpp"
#include "serve/walk.hpp"

namespace sapwood {

struct LevelWiseNode {
  double threshold = kInfinity;  // a row above it takes the second child
  NodeId first_child = 0;        // the node itself, if it holds back all rows
  FeatureId feature : 31 = 0;
  uint32_t is_leaf : 1 = false;
};

// The tree must have a split. Every node, even a leaf, names a feature that the tree uses, so the
// feature can be loaded unconditionally.
inline std::vector<LevelWiseNode> level_wise_nodes(const Tree& tree) {
  std::vector<LevelWiseNode> nodes;
  nodes.reserve(tree.nodes().size());
  for (const Node& node : tree.nodes()) {
    LevelWiseNode flat{.first_child = static_cast<NodeId>(nodes.size()), .is_leaf = node.is_leaf()};
    const Rule& rule = tree.rules()[node.is_leaf() ? 0 : node.first_rule];
    flat.feature = rule.feature & 0x7fff'ffff;
    if (node.children == 2 && rule.kind == RuleKind::kThresholds) {
      flat.threshold = tree.thresholds(rule)[0];
      flat.first_child = node.first_child;
    }
    nodes.push_back(flat);
  }
  return nodes;
}

// Sets `at` to the last node that each row reaches undivided. `values_of(row)` gives the `value_of`
// that `descend` takes.
template <class ValuesOf>
void descend_level_wise(const Tree& tree, const LevelWiseNode* nodes, const ValuesOf& values_of,
                        std::span<NodeId> at) {
  constexpr size_t kSteps = 3;  // between compactions of the active rows
  struct Walker {
    uint32_t row;
    NodeId id;
  };
  Walker moving[kTraversalRows], held[kTraversalRows];
  uint8_t moves[kTraversalRows], rests[kTraversalRows];
  for (uint32_t row = 0; row < at.size(); ++row) moving[row] = {row, 0};
  for (size_t count = at.size(), steps = 1; count > 0;) {
    // No store's address depends on a loaded node, so no load waits for another row's cache miss.
    for (size_t step = 0; step < steps; ++step) {
      for (size_t i = 0; i < count; ++i) {
        const auto [row, id] = moving[i];
        const LevelWiseNode flat = nodes[id];
        const double value = values_of(row)(flat.feature);
        const bool goes = (value == value) & (flat.first_child != id);
        moving[i].id = id + (flat.first_child + (value > flat.threshold) - id) * goes;
        moves[i] = goes, rests[i] = flat.is_leaf;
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
