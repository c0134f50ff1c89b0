// A fitted tree of any family, as flat arrays with its nodes in breadth-first order.
//
// An inner node has two or more children and one or more rules. The first rule that can place a
// row decides; the later ones are surrogates. A rule cannot place a missing value, nor a level
// that it does not list. If no rule can, the node's `unplaced` says what happens.
#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "table/schema.hpp"

namespace sapwood {

// Saved in model files: add to the list, and never renumber it.
enum class RuleKind : uint8_t {
  kThresholds = 0,          // the branch is the number of thresholds below the value
  kReversedThresholds = 1,  // the same, counting branches from the last
  kLeftSubset = 2,          // a bit for each level; those that are set take branch 0
  kRightSubset = 3,         // ... branch 1
  kListedLevels = 4,        // see ListedLevels
};
inline constexpr RuleKind kLastRuleKind = RuleKind::kListedLevels;

inline bool uses_thresholds(RuleKind kind) { return kind <= RuleKind::kReversedThresholds; }

// The words of such a rule: ascending levels, then the branch of each. A word left over is the
// branch of every level that is not listed.
struct ListedLevels {
  std::span<const uint32_t> words;

  std::span<const LevelId> levels() const { return words.first(words.size() / 2); }
  std::span<const uint32_t> branches() const { return words.subspan(words.size() / 2); }

  uint32_t branch_of(LevelId level) const {
    const auto listed = levels();
    const auto found = std::lower_bound(listed.begin(), listed.end(), level);
    if (found != listed.end() && *found == level) return (&*found)[listed.size()];
    return words.size() % 2 == 1 && level != kNone ? words.back() : kNone;
  }
};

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

// A value that a node adds to one of its tree's outputs.
struct NodeValue {
  uint32_t output = 0;
  double value = 0;
};

// Named figures that explain a tree, one for each node or for each rule. Prediction needs none.
using Notes = std::map<std::string, std::vector<double>>;

// The rule note that gives the share of a split's gain which is credited to the rule's column.
inline constexpr const char* kAdjustedAgreement = "adjusted_agreement";

class Tree {
 public:
  // Each node has `width` values, which add to the model's outputs from `first_output` on.
  Tree(uint32_t first_output, uint32_t width) : first_output_(first_output), width_(width) {}

  // A tree is built by adding its nodes in breadth-first order. Each inner node is followed by
  // `branch` and then by its rules.
  void add_node(NodeFacts facts, std::span<const double> values);
  void add_node(NodeFacts facts, std::span<const NodeValue> ascending_values);  // the rest are 0
  void branch(uint32_t children, uint32_t unplaced);
  void add_rule(FeatureId feature, RuleKind kind, std::span<const double> thresholds);
  void add_rule(FeatureId feature, RuleKind kind, std::span<const uint32_t> level_words);

  // Throws unless the tree is complete, and every index in it is in range.
  void check(const Schema& schema, size_t outputs) const;

  uint32_t first_output() const { return first_output_; }
  uint32_t width() const { return width_; }
  const std::vector<Node>& nodes() const { return nodes_; }

  // Calls visit(output, value) in ascending order. It may skip the values that are 0.
  template <class Visit>
  void for_each_value(NodeId node, const Visit& visit) const {
    if (width_ == 1) return visit(0, values_[node]);
    for (uint32_t i = node == 0 ? 0 : value_ends_[node - 1]; i < value_ends_[node]; ++i) {
      visit(value_outputs_[i], values_[i]);
    }
  }
  double value(NodeId node, uint32_t output = 0) const {
    double found = 0;
    for_each_value(node, [&](uint32_t k, double x) { found = k == output ? x : found; });
    return found;
  }

  std::span<const Rule> rules() const { return rules_; }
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
             kind != RuleKind::kReversedThresholds && kind != RuleKind::kListedLevels;
    });
  }

  Notes node_notes;
  Notes rule_notes;

 private:
  void begin_node(NodeFacts facts);
  void check_rule(const Rule& rule, const Node& node, const Schema& schema) const;

  uint32_t first_output_;
  uint32_t width_;
  uint64_t promised_nodes_ = 1;  // the root, and every child that `branch` has announced
  std::vector<Node> nodes_;
  std::vector<double> values_;  // with several outputs, only those that are not 0
  std::vector<uint32_t> value_outputs_;
  std::vector<uint32_t> value_ends_;
  std::vector<Rule> rules_;
  std::vector<double> thresholds_;
  std::vector<uint32_t> level_words_;
};

}  // namespace sapwood
