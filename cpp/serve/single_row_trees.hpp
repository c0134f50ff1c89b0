// Plain binary trees, laid out so that a single row descends several at once without branching on
// the data.
//
// The row's values are first converted to integer *keys*: an order-preserving key for a number,
// with a missing value lowest or highest as its splits need, or a level's code. One step down a
// tree is then two loads and a comparison.
#pragma once

#include <bit>
#include <vector>

#include "model/model.hpp"

namespace sapwood {

class SingleRowTrees {
 public:
  static constexpr size_t kGroupTrees = 8;  // interleaved, so that their cache misses overlap

  // A tree that is not plain binary is skipped: it yields its root, for the caller to walk.
  explicit SingleRowTrees(const Model& model);

  size_t keys() const { return sources_.size() + 1; }

  // `values` is indexed by feature. Keys are stored in the bits of doubles, so that one scratch
  // array holds both.
  void make_keys(const double* values, double* keys) const;

  // Fills `ends` with the leaves that the row reaches in one group of trees, to be decoded by
  // value_at or node_at.
  void descend(size_t group, const double* keys, uint64_t* ends) const;

  // Whether each tree adds one value to one output. If so, an end is the leaf's value; otherwise it
  // is the leaf's NodeId.
  bool yields_values() const { return yields_values_; }
  static double value_at(uint64_t end) { return std::bit_cast<double>(end); }
  static NodeId node_at(uint64_t end) { return static_cast<NodeId>(end); }

 private:
  enum class Form : uint8_t { kMissingLowest, kMissingHighest, kCode };
  struct Source {
    FeatureId feature;
    Form form;
  };

  // A row takes the second child if its key is above the threshold. A leaf is its own first child
  // and reads key 0, which exceeds no threshold, so its threshold field can hold its end.
  struct Step {
    uint64_t threshold;
    uint32_t key;
    uint32_t first_child;
  };

  // A bit for each level code, set if it takes the second child. A code beyond the set is treated
  // as missing.
  struct Subset {
    uint32_t first_word = 0;
    uint32_t codes = 0;
  };

  struct Group {
    size_t first_step = 0;
    uint32_t roots[kGroupTrees] = {};  // relative to first_step, a dummy leaf
    uint32_t depth = 0;
    size_t first_subset = 0;
    bool has_subsets = false;
  };

  void add_tree(const Tree& tree, size_t lane, std::vector<uint32_t>& key_of_source);
  Subset subset_of(const Tree& tree, const Node& node);

  template <bool kHasSubsets>
  void descend(const Group& group, const double* keys, uint64_t* ends) const;

  bool yields_values_;
  std::vector<Source> sources_;  // of the keys from 1 on
  std::vector<Group> groups_;
  std::vector<Step> steps_;
  std::vector<Subset> subsets_;  // by step, for the groups that have any
  std::vector<uint32_t> words_ = {0};
};

}  // namespace sapwood
