// Plain binary trees, laid out to take one row through several at once with no branch on the data.
//
// The row's values first become *keys*, which are integers: a number's order, with a missing value
// lowest or highest as its splits need, or a level's code. A step is then two loads and a compare.
#pragma once

#include <bit>
#include <vector>

#include "model/model.hpp"

namespace sapwood {

class RowTrees {
 public:
  static constexpr size_t kLanes = 8;  // trees that descend together, so their waits overlap

  // A tree that is not plain binary is left out: it ends at once, at its root.
  explicit RowTrees(const Model& model);

  size_t keys() const { return sources_.size() + 1; }

  // `values` is by feature. Keys are held in the bits of doubles, so that one array has room for
  // all.
  void make_keys(const double* values, double* keys) const;

  // For trees from `group * kLanes` on: where the row ends, as value_at or node_at reads it.
  void descend(size_t group, const double* keys, uint64_t* ends) const;

  // Whether each tree adds one value to one output. If so an end is that value, and if not its
  // node.
  bool ends_are_values() const { return ends_are_values_; }
  static double value_at(uint64_t end) { return std::bit_cast<double>(end); }
  static NodeId node_at(uint64_t end) { return static_cast<NodeId>(end); }

 private:
  enum class Form : uint8_t { kMissingLowest, kMissingHighest, kCode };
  struct Source {
    FeatureId feature;
    Form form;
  };

  // A row takes the second child if its key is above the threshold. A leaf is its own first child,
  // and reads key 0, which is above nothing. So its threshold is free to hold the end.
  struct Step {
    uint64_t threshold;
    uint32_t key;
    uint32_t first_child;
  };

  // A bit for each code, set if it takes the second child. Any later code goes as code 0 does.
  struct Subset {
    uint32_t first_word = 0;
    uint32_t codes = 0;
  };

  struct Group {
    size_t first_step = 0;
    uint32_t roots[kLanes] = {};  // from the first step, which is a leaf
    uint32_t depth = 0;
    size_t first_subset = 0;
    bool has_subsets = false;
  };

  void add_tree(const Tree& tree, size_t lane, std::vector<uint32_t>& key_of_source);
  Subset subset_of(const Tree& tree, const Node& node);

  template <bool kHasSubsets>
  void descend(const Group& group, const double* keys, uint64_t* ends) const;

  bool ends_are_values_;
  std::vector<Source> sources_;  // of the keys from 1 on
  std::vector<Group> groups_;
  std::vector<Step> steps_;
  std::vector<Subset> subsets_;  // by step, for the groups that have any
  std::vector<uint32_t> words_ = {0};
};

}  // namespace sapwood
