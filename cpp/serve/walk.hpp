// The plain walk: one row, one node at a time. It handles every kind of node, and is the oracle for
// the faster traversals.
//
// `value_of(feature)` gives the row's value as read_values does.
#pragma once

#include <utility>
#include <vector>

#include "base/bit_set.hpp"
#include "model/tree.hpp"
#include "table/view.hpp"

namespace sapwood {

// The branch that a rule on thresholds gives this value, or kNone.
inline uint32_t branch_for(RuleKind kind, std::span<const double> thresholds, double value) {
  if (value != value) return kNone;
  uint32_t below = 0;
  for (const double threshold : thresholds) below += threshold < value;
  return kind == RuleKind::kThresholds ? below : static_cast<uint32_t>(thresholds.size()) - below;
}

inline uint32_t branch_for(const Tree& tree, const Rule& rule, double value) {
  if (uses_thresholds(rule.kind)) return branch_for(rule.kind, tree.thresholds(rule), value);
  const auto words = tree.level_words(rule);
  const LevelId level = level_of(value, kNone);
  if (rule.kind == RuleKind::kListedLevels) return ListedLevels{words}.branch_of(level);
  return has_bit(words, level) ? rule.kind == RuleKind::kRightSubset : kNone;
}

// The branch that a row takes at an inner node, or kShareOut or kStopHere.
template <class ValueOf>
uint32_t branch_taken(const Tree& tree, const Node& node, const ValueOf& value_of) {
  for (const Rule& rule : tree.rules(node)) {
    const uint32_t branch = branch_for(tree, rule, value_of(rule.feature));
    if (branch != kNone) return branch;
  }
  return node.unplaced;
}

// Follows a row from `id` for as long as it takes a single branch.
template <class ValueOf>
NodeId descend(const Tree& tree, NodeId id, const ValueOf& value_of) {
  for (;;) {
    const Node& node = tree.nodes()[id];
    if (node.is_leaf()) return id;
    const uint32_t branch = branch_taken(tree, node, value_of);
    if (branch >= kStopHere) return id;
    id = node.first_child + branch;
  }
}

using NodeShare = std::pair<NodeId, double>;

// Calls arrive(node, share) for each node at which some fraction of a row from `start` ends.
// `pending` is used only if the row is divided among branches, as in C4.5.
template <class ValueOf, class Arrive, class Stack = std::vector<NodeShare>>
void walk(const Tree& tree, NodeId start, const ValueOf& value_of, const Arrive& arrive,
          Stack pending = {}) {
  for (NodeShare at{start, 1.0};; pending.pop_back()) {
    const NodeId id = descend(tree, at.first, value_of);
    const Node& node = tree.nodes()[id];
    if (node.is_leaf() || node.unplaced == kStopHere) {
      arrive(id, at.second);
    } else {
      const auto children = tree.children(node);
      double total = 0;
      for (const Node& child : children) total += child.facts.weight;
      for (uint32_t branch = node.children; branch-- > 0;) {
        const double share = children[branch].facts.weight / total;
        if (share > 0) pending.emplace_back(node.first_child + branch, at.second * share);
      }
    }
    if (pending.empty()) return;
    at = pending.back();
  }
}

}  // namespace sapwood
