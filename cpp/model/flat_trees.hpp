// A model's trees as flat arrays of 8-byte nodes that test integer keys, for prediction on a GPU.
//
// A row's values are converted to *keys* once, so that the table's types and the derived columns
// cost nothing in a tree. A number's key comes from its rank among the thresholds that the model
// has for its feature, and a category's is its level_code. A missing value's key is 0. Each key has
// a *slot*, and the slots that most training rows tested come first.
#pragma once

#include <vector>

#include "base/types.hpp"

namespace sapwood {

// Keys of numbers are even, which leaves a node the low bit for its default direction.
SAPWOOD_INLINE uint32_t key_of_rank(uint32_t thresholds_below) { return 2 * thresholds_below + 2; }

struct KeySource {
  FeatureId feature;
  uint32_t first_threshold;
  uint32_t thresholds;  // 0 for a level's code
};

// There are four kinds of node.
//  - A threshold. `test` is the highest key that takes the first child, less 1 if a missing value
//    takes the second.
//  - A leaf. It is a threshold that no key exceeds, and its own first child.
//  - A subset. `test` is kInWords plus the place of these words: the number of level words, the
//    branch of a listed level, that of any other value, and the level words.
//  - Anything else, or a node whose fields do not fit. Its distance is 0, and its words are the
//    distance, `unplaced`, the number of rules, and the rules. A rule is a step function: a slot, a
//    count n, the highest key of each of n intervals, and n + 1 branches or kNone.
struct alignas(8) FlatNode {
  static constexpr uint32_t kDistanceBits = 20, kSlotBits = 32 - kDistanceBits;
  static constexpr uint32_t kInWords = 1u << 31;

  uint32_t test = kNone;
  uint32_t step = 0;  // the slot, and then the distance to the first child. 0 only in a leaf

  SAPWOOD_INLINE uint32_t slot() const { return step >> kDistanceBits; }
  SAPWOOD_INLINE uint32_t distance() const { return step & ((1u << kDistanceBits) - 1); }
  SAPWOOD_INLINE bool has_words() const { return test >= kInWords && step != 0; }

  // Subtracting 1 wraps a missing value's key round to the highest.
  SAPWOOD_INLINE uint32_t branch(uint32_t key) const { return key - (test & 1) > test; }
};

struct alignas(16) FlatTree {
  uint32_t root;
  uint32_t depth;
  uint32_t output;  // its first. For a median, each tree has a score of its own
};

struct FlatTrees {
  std::vector<KeySource> sources;  // by slot
  std::vector<double> thresholds;  // ascending for each slot
  std::vector<FlatTree> trees;
  std::vector<FlatNode> nodes;  // each tree's in the model's order
  std::vector<uint32_t> words;

  // What a row that ends at a node adds to its scores, with any vote and weight applied. If each
  // tree has one output, `values` is by node and the other two are empty.
  std::vector<double> values;
  std::vector<uint32_t> first_values;  // by node, and then the end
  std::vector<uint32_t> value_outputs;

  bool shares_out = false;  // whether any node divides a row among its branches
};

}  // namespace sapwood
