#include "grow/constraints.hpp"

#include <algorithm>
#include <set>

#include "base/portions.hpp"

namespace sapwood {
namespace {

// Keeps the columns that would leave the path with at most `most_columns` input features.
void keep_within_limit(std::vector<ColumnId>& columns, std::span<const ColumnId> path,
                       const Constraints& constraints) {
  std::set<FeatureId> used;
  for (const ColumnId id : path)
    std::ranges::copy(constraints.inputs[id].list(), std::inserter(used, used.end()));
  std::erase_if(columns, [&](ColumnId id) {
    const InputColumns own = constraints.inputs[id];
    const size_t added = !used.contains(own.first) + (own.is_pair() && !used.contains(own.second));
    return used.size() + added > constraints.most_columns;
  });
}

}  // namespace

TreeConstraints::TreeConstraints(const Constraints& constraints, std::span<const ColumnId> columns,
                                 const SplitRules& rules, uint64_t seed, uint64_t tree)
    : constraints_(constraints), columns_(columns), rules_(rules), seed_(seed), tree_(tree) {
  rules_.split_noise.key = random_key(seed, Purpose::kSplitNoise, tree);
  rules_.bounded = !constraints.signs.empty() || rules.upper < kInfinity;
}

NodeConstraints TreeConstraints::root() const {
  NodeConstraints node{rules_, constraints_.signs.empty() ? nullptr : constraints_.signs.data()};
  choose_columns(node);
  return node;
}

NodeConstraints TreeConstraints::bounded_child(const NodeConstraints& parent, const Split& split,
                                               bool is_right) const {
  NodeConstraints node{parent.rules, parent.signs};
  if (const int sign = constraints_.sign_of(split)) {
    const Interval own = Interval{parent.rules.lower, parent.rules.upper}.of_child(
        sign, bounded_step(side_of(split.left), parent.rules),
        bounded_step(side_of(split.right), parent.rules), is_right);
    node.rules.lower = own.lower, node.rules.upper = own.upper;
  }
  return node;
}

NodeConstraints TreeConstraints::child(const NodeConstraints& parent, const Split& split,
                                       bool is_right) const {
  NodeConstraints node = bounded_child(parent, split, is_right);
  node.depth = parent.depth + 1;
  node.path = mix(2 * parent.path + 1 + is_right);
  node.rules.split_noise = rules_.split_noise.of(node.path);
  if (!constraints_.groups.empty() || constraints_.most_columns != kNone) {
    node.used = parent.used;
    if (std::ranges::count(node.used, split.column) == 0) node.used.push_back(split.column);
  }
  choose_columns(node);
  return node;
}

// Columns are sampled from those that the interaction constraints allow, so that no draw is wasted.
void TreeConstraints::choose_columns(NodeConstraints& node) const {
  const auto& [signs, groups, most_columns, inputs, per_level, per_node] = constraints_;
  const bool may_interact = node.used.empty() && groups.empty() && inputs.empty();
  if (may_interact && per_level.is_whole() && per_node.is_whole()) return;
  std::vector<ColumnId> chosen(columns_.begin(), columns_.end());
  if (!inputs.empty()) {
    keep_within_limit(chosen, node.used, constraints_);
  } else if (node.used.size() == most_columns) {
    chosen = node.used;
  }
  if (!groups.empty()) {
    BitSet partners;
    for (const BitSet& group : groups) {
      if (!std::ranges::all_of(node.used, [&](ColumnId id) { return group.contains(id); }))
        continue;
      for_each_bit(group.words(), [&](size_t id) { partners.insert(id); });
    }
    std::erase_if(chosen, [&](ColumnId id) { return !partners.contains(id); });
  }
  keep_portion(chosen, per_level,
               random_key(seed_, Purpose::kLevelSample, mix(tree_) + node.depth));
  keep_portion(chosen, per_node, random_key(seed_, Purpose::kNodeSample, mix(tree_) + node.path));
  node.has_all_columns = false;
  for (const ColumnId id : chosen) node.columns.insert(id);
}

}  // namespace sapwood
