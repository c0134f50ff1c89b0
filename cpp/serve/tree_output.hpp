// What one tree contributes to a row's scores, as values or as a vote, and helpers for combining
// contributions.
#pragma once

#include <algorithm>

#include "model/model.hpp"
#include "model/raw_scores.hpp"
#include "serve/walk.hpp"

namespace sapwood {

// Calls add(output, value) for a row that reaches `node` undivided. For a vote, `shares` is scratch
// space with an entry for each output, and each target's most probable class (the first, on a tie)
// gets 1. Otherwise `shares` is empty.
template <class ValueOf, class Add, class Stack = std::vector<NodeShare>>
void add_tree_output(const Tree& tree, NodeId node, const ValueOf& value_of, const Add& add,
                     std::span<const Classes> classes, std::span<double> shares,
                     Stack pending = {}) {
  const auto for_each_value = [&](const auto& visit) {
    if (tree.nodes()[node].is_leaf()) return tree.for_each_value(node, visit);
    const auto arrive = [&](NodeId end, double share) {
      tree.for_each_value(end, [&](uint32_t k, double value) { visit(k, share * value); });
    };
    walk(tree, node, value_of, arrive, pending);
  };
  if (shares.empty()) return for_each_value(add);
  std::ranges::fill(shares, 0);
  for_each_value([&](uint32_t k, double value) { shares[k] += value; });
  auto first = shares.begin();
  for (const Classes& target : classes) {
    const auto end = first + std::ssize(target.labels);
    add(static_cast<uint32_t>(std::max_element(first, end) - shares.begin()), 1.0);
    first = end;
  }
}

// add_tree_output, with its own scratch space. Not thread-safe.
class TreeOutput {
 public:
  explicit TreeOutput(const Model& model)
      : classes_(model.classes), shares_(model.blend == Blend::kVote ? model.outputs() : 0) {}

  template <class ValueOf, class Add>
  void add(const Tree& tree, NodeId node, const ValueOf& value_of, const Add& add_value) {
    add_tree_output(tree, node, value_of, add_value, classes_, shares_);
  }

  // The same, for a row that ends at `node`: a leaf, or one at which unplaced rows stop.
  template <class Add>
  void add_at(const Tree& tree, NodeId node, const Add& add_value) {
    add(tree, node, [](FeatureId) { return kNaN; }, add_value);
  }

 private:
  std::span<const Classes> classes_;
  std::vector<double> shares_;
};

// Takes pairs of value and weight, and sorts them in place.
inline double weighted_median(std::span<std::pair<double, double>> values) {
  std::ranges::sort(values);
  double total = 0, below = 0;
  for (const auto& [value, weight] : values) total += weight;
  return std::ranges::find_if(values,
                              [&](auto each) { return (below += each.second) >= total / 2; })
      ->first;
}

}  // namespace sapwood
