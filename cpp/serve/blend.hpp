// What one tree gives a row, and how that becomes the answer of many.
#pragma once

#include <algorithm>

#include "base/maths.hpp"
#include "model/model.hpp"
#include "serve/walk.hpp"

namespace sapwood {

// For one thread.
class Ballot {
 public:
  explicit Ballot(const Model& model)
      : classes_(model.classes), shares_(model.blend == Blend::kVote ? model.outputs() : 0) {}

  // Calls add(output, value) for a row that gets whole to `node`. In a vote, the first of each
  // target's most likely classes gets 1.
  template <class ValueOf, class Add>
  void cast(const Tree& tree, NodeId node, const ValueOf& value_of, const Add& add) {
    if (shares_.empty()) return for_each_value(tree, node, value_of, add);
    std::ranges::fill(shares_, 0);
    for_each_value(tree, node, value_of, [&](uint32_t k, double value) { shares_[k] += value; });
    auto first = shares_.begin();
    for (const Classes& target : classes_) {
      const auto end = first + std::ssize(target.labels);
      add(static_cast<uint32_t>(std::max_element(first, end) - shares_.begin()), 1.0);
      first = end;
    }
  }

  // The same, for a row that ends at `node`: a leaf, or one at which unplaced rows stop.
  template <class Add>
  void cast_at(const Tree& tree, NodeId node, const Add& add) {
    cast(tree, node, [](FeatureId) { return kNaN; }, add);
  }

 private:
  template <class ValueOf, class Add>
  static void for_each_value(const Tree& tree, NodeId node, const ValueOf& value_of,
                             const Add& add) {
    if (tree.nodes()[node].is_leaf()) return tree.for_each_value(node, add);
    walk(tree, node, value_of, [&](NodeId end, double share) {
      tree.for_each_value(end, [&](uint32_t k, double value) { add(k, share * value); });
    });
  }

  std::span<const Classes> classes_;
  std::vector<double> shares_;
};

// What a slope adds to a row's score.
inline double linear_term(double slope, double value) {
  constexpr double kLargest = 1e150;  // stands in for infinity, so that scores can be compared
  return value == value ? slope * clamped(value, -kLargest, kLargest) : 0;
}

// Of values with their weights, which it sorts.
inline double weighted_median(std::span<std::pair<double, double>> values) {
  std::ranges::sort(values);
  double total = 0, below = 0;
  for (const auto& [value, weight] : values) total += weight;
  return std::ranges::find_if(values,
                              [&](auto each) { return (below += each.second) >= total / 2; })
      ->first;
}

}  // namespace sapwood
