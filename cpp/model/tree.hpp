// A fitted tree of any family, as flat arrays with its nodes in breadth-first order.
//
// An inner node has two or more children and one or more rules. The first rule that can place a
// row decides; the later ones are surrogates. A rule cannot place a missing value, nor a level
// that it does not list. If no rule can, the node's `unplaced` says what happens.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "table/schema.hpp"

namespace sapwood {

// Saved in model files: add to the list, and never renumber it.
enum class RuleKind : uint8_t {
  kThresholds = 0,          // the branch is the number of thresholds below the value
  kReversedThresholds = 1,  // the same, counting branches from the last
  kLeftSubset = 2,          // a bit for each level; those that are set take branch 0
  kRightSubset = 3,         // ... branch 1
  kBranchPerLevel = 4,      // a branch for each level, or kNone
};
inline constexpr RuleKind kLastRuleKind = RuleKind::kBranchPerLevel;

inline bool uses_thresholds(RuleKind kind) { return kind <= RuleKind::kReversedThresholds; }

struct Rule {
  FeatureId feature = 0;
  RuleKind kind = RuleKind::kThresholds;
  uint32_t first = 0;  // in the tree's thresholds, or its level words
  uint32_t count = 0;
};

// What `unplaced` may hold besides a branch.
inline constexpr uint32_t kShareOut = kNone;      // take every branch, in proportion to its weight
inline constexpr uint32_t kStopHere = kNone - 1;  // take this node's own values

struct NodeFacts {
  uint32_t rows = 0;  // of the training data
  double weight = 0;
  double gain = 0;
};

struct Node {
  NodeId first_child = 0;
  uint32_t children = 0;
  uint32_t first_rule = 0;
  uint32_t rule_count = 0;
  uint32_t unplaced = 0;
  NodeFacts facts;

  bool is_leaf() const { return children == 0; }
};

class Tree {
 public:
  // Each node has `width` values, which add to the model's outputs from `first_output` on.
  Tree(uint32_t first_output, uint32_t width) : first_output_(first_output), width_(width) {}

  // A tree is built by adding its nodes in breadth-first order. Each inner node is followed by
  // `branch` and then by its rules.
  void add_node(NodeFacts facts, std::span<const double> values);
  void branch(uint32_t children, uint32_t unplaced);
  void add_rule(FeatureId feature, RuleKind kind, std::span<const double> thresholds);
  void add_rule(FeatureId feature, RuleKind kind, std::span<const uint32_t> level_words);

  // Throws unless the tree is complete, and every index in it is in range.
  void check(const Schema& schema, size_t outputs) const;

  uint32_t first_output() const { return first_output_; }
  uint32_t width() const { return width_; }
  const std::vector<Node>& nodes() const { return nodes_; }

  std::span<const double> values(NodeId node) const {
    return std::span(values_).subspan(size_t{node} * width_, width_);
  }
  std::span<const Rule> rules(const Node& node) const {
    return std::span(rules_).subspan(node.first_rule, node.rule_count);
  }
  std::span<const double> thresholds(const Rule& rule) const {
    return std::span(thresholds_).subspan(rule.first, rule.count);
  }
  std::span<const uint32_t> level_words(const Rule& rule) const {
    return std::span(level_words_).subspan(rule.first, rule.count);
  }

  // Whether every split has two children and one threshold or subset, which places every row.
  bool is_plain_binary() const {
    return std::all_of(nodes_.begin(), nodes_.end(), [&](const Node& node) {
      if (node.is_leaf()) return true;
      const RuleKind kind = rules(node)[0].kind;
      return node.children == 2 && node.rule_count == 1 && node.unplaced < 2 &&
             kind != RuleKind::kReversedThresholds && kind != RuleKind::kBranchPerLevel;
    });
  }

 private:
  void check_rule(const Rule& rule, const Node& node, const Schema& schema) const;

  uint32_t first_output_;
  uint32_t width_;
  uint64_t promised_nodes_ = 1;  // the root, and every child that `branch` has announced
  std::vector<Node> nodes_;
  std::vector<double> values_;
  std::vector<Rule> rules_;
  std::vector<double> thresholds_;
  std::vector<uint32_t> level_words_;
};

}  // namespace sapwood
