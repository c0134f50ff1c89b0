#include "grow/scope.hpp"

#include <algorithm>

#include "base/portions.hpp"

namespace sapwood {

Scopes::Scopes(const Constraints& constraints, std::span<const ColumnId> columns,
               const SplitRules& rules, uint64_t seed, uint64_t tree)
    : constraints_(constraints), columns_(columns), rules_(rules), seed_(seed), tree_(tree) {
  rules_.luck.key = random_key(seed, Purpose::kSplitNoise, tree);
  rules_.bounded = !constraints.signs.empty() || rules.upper < kInfinity;
}

Scope Scopes::root() const {
  Scope scope{rules_, constraints_.signs.empty() ? nullptr : constraints_.signs.data()};
  choose_columns(scope);
  return scope;
}

Scope Scopes::bounded_child(const Scope& parent, const Split& split, bool is_right) const {
  Scope scope{parent.rules, parent.signs};
  if (const int sign = constraints_.sign_of(split)) {
    const Interval own = Interval{parent.rules.lower, parent.rules.upper}.of_child(
        sign, bounded_step(side_of(split.left), parent.rules),
        bounded_step(side_of(split.right), parent.rules), is_right);
    scope.rules.lower = own.lower, scope.rules.upper = own.upper;
  }
  return scope;
}

Scope Scopes::child(const Scope& parent, const Split& split, bool is_right) const {
  Scope scope = bounded_child(parent, split, is_right);
  scope.depth = parent.depth + 1;
  scope.path = mix(2 * parent.path + 1 + is_right);
  scope.rules.luck = rules_.luck.of(scope.path);
  if (!constraints_.groups.empty() || constraints_.most_columns != kNone) {
    scope.used = parent.used;
    if (std::ranges::count(scope.used, split.column) == 0) scope.used.push_back(split.column);
  }
  choose_columns(scope);
  return scope;
}

// Samples are drawn from the columns that the constraints leave, so that none is wasted.
void Scopes::choose_columns(Scope& scope) const {
  const auto& [signs, groups, most_columns, per_level, per_node] = constraints_;
  if (scope.used.empty() && groups.empty() && per_level.is_whole() && per_node.is_whole()) return;
  std::vector<ColumnId> chosen(columns_.begin(), columns_.end());
  if (scope.used.size() == most_columns) chosen = scope.used;
  if (!groups.empty()) {
    BitSet partners;
    for (const BitSet& group : groups) {
      if (!std::ranges::all_of(scope.used, [&](ColumnId id) { return group.contains(id); }))
        continue;
      for_each_bit(group.words(), [&](size_t id) { partners.insert(id); });
    }
    std::erase_if(chosen, [&](ColumnId id) { return !partners.contains(id); });
  }
  keep_portion(chosen, per_level,
               random_key(seed_, Purpose::kLevelSample, mix(tree_) + scope.depth));
  keep_portion(chosen, per_node, random_key(seed_, Purpose::kNodeSample, mix(tree_) + scope.path));
  scope.has_all_columns = false;
  for (const ColumnId id : chosen) scope.columns.insert(id);
}

}  // namespace sapwood
