// Monotone constraints, interaction constraints and column subsampling: which columns each node may
// split on, and the bounds on its values.
//
// A node's constraints depend only on its path, so the order of growth changes nothing.
#pragma once

#include <vector>

#include "base/parameters.hpp"
#include "base/random.hpp"
#include "grow/split.hpp"
#include "table/derived_features.hpp"

namespace sapwood {

// The user's constraints, in terms of ColumnIds.
struct Constraints {
  std::vector<int> signs = {};  // monotone: -1, 0 or 1; or empty
  // Interaction constraints: a path's columns must all be in one group, if there are groups, and
  // number at most `most_columns`.
  std::vector<BitSet> groups = {};
  size_t most_columns = kNone;
  // If not empty, a column counts towards that number as these features, which others may share.
  std::vector<InputColumns> inputs = {};
  Portion per_level = {};  // of the tree's columns
  Portion per_node = {};   // of the level's

  int sign_of(const Split& split) const {
    return signs.empty() || split.last_left == kEveryBin ? 0 : signs[split.column];
  }
};

// The values that a node and those below it may take.
struct Interval {
  double lower = -kInfinity;
  double upper = kInfinity;

  // The bounds of one child of a split whose children's values are `left` and `right`.
  Interval of_child(int sign, double left, double right, bool is_right) const {
    const double middle = clamped(left, lower, upper) / 2 + clamped(right, lower, upper) / 2;
    if (sign == 0) return *this;
    return (sign > 0) == is_right ? Interval{middle, upper} : Interval{lower, middle};
  }
};

struct NodeConstraints {
  SplitRules rules;  // with the node's bounds
  const int* signs = nullptr;
  bool has_all_columns = true;  // all of the tree's; if false, only `columns`
  BitSet columns = {};

  size_t depth = 0;
  uint64_t path = 0;
  std::vector<ColumnId> used = {};  // on the path, if interactions are constrained

  bool allows(ColumnId id) const { return has_all_columns || columns.contains(id); }
  SplitRules rules_for(ColumnId id) const {
    SplitRules own = rules;
    if (own.split_noise) own.split_noise = own.split_noise.of(id);
    if (signs) own.sign = signs[id];
    return own;
  }
};

// Derives each node's constraints from its parent's, in one tree. The arguments must outlive it.
class TreeConstraints {
 public:
  TreeConstraints(const Constraints& constraints, std::span<const ColumnId> columns,
                  const SplitRules& rules, uint64_t seed = 0, uint64_t tree = 0);

  NodeConstraints root() const;
  NodeConstraints child(const NodeConstraints& parent, const Split& split, bool is_right) const;

  // As `child`, but updates only the bounds.
  NodeConstraints bounded_child(const NodeConstraints& parent, const Split& split,
                                bool is_right) const;

 private:
  void choose_columns(NodeConstraints& constraints) const;

  const Constraints& constraints_;
  std::span<const ColumnId> columns_;
  SplitRules rules_;
  uint64_t seed_, tree_;
};

}  // namespace sapwood
