// A fitted tree of any family, as flat arrays with its nodes in breadth-first order.
//
// An inner node has two or more children and one or more rules. The first rule that can place a row
// in a branch decides; the later ones are surrogate splits. A rule cannot place a missing value,
// nor a level that it does not list. If no rule can, the node's `unplaced` (its default direction)
// says what happens.
//
// A forest has millions of nodes, so each field is stored in an array of the narrowest type that
// fits, and a Node or a Rule is assembled on demand.
#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/narrow.hpp"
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

// The words of a kListedLevels rule: ascending levels, then the branch of each. If the count is
// odd, the last word is the branch of every unlisted level.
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

// Named diagnostics, with a value for each node or for each rule. Prediction does not use them.
using Notes = std::map<std::string, NarrowReals>;

// The rule note that gives the share of a split's gain which is credited to the rule's column.
inline constexpr const char* kAdjustedAgreement = "adjusted_agreement";

class Tree {
 public:
  // A range of a tree's nodes or rules, which yields them by value.
  template <class Item>
  class Items {
   public:
    struct Iterator {
      const Tree* tree;
      uint32_t index;

      Item operator*() const { return tree->item(index, Item()); }
      void operator++() { ++index; }
      bool operator==(const Iterator&) const = default;
    };

    Items(const Tree& tree, uint32_t first, size_t count) : first_{&tree, first}, count_(count) {}

    size_t size() const { return count_; }
    Item operator[](size_t i) const { return *at(i); }
    Iterator begin() const { return first_; }
    Iterator end() const { return at(count_); }

   private:
    Iterator at(size_t i) const { return {first_.tree, first_.index + static_cast<uint32_t>(i)}; }

    Iterator first_;
    size_t count_;
  };

  // Each node has `width` values, which add to the model's outputs from `first_output` on.
  Tree(uint32_t first_output, uint32_t width);

  // A tree is built by adding its nodes in breadth-first order. Each inner node is followed by
  // `branch` and then by its rules.
  void add_node(NodeFacts facts, std::span<const double> values);
  void add_node(NodeFacts facts, std::span<const NodeValue> ascending_values);  // the rest are 0
  void branch(uint32_t children, uint32_t unplaced);
  void add_rule(FeatureId feature, RuleKind kind, std::span<const double> thresholds);
  void add_rule(FeatureId feature, RuleKind kind, std::span<const uint32_t> level_words);

  // Releases spare capacity after building.
  void shrink_to_fit();

  // All the values, by output and then node.
  std::vector<double> values() const;
  void replace_values(std::span<const double> values);

  // Feature f becomes `numbers[f]`.
  void renumber_features(std::span<const FeatureId> numbers);

  // Throws unless the tree is complete, and every index in it is in range.
  void check(const Schema& schema, size_t outputs) const;

  uint32_t first_output() const { return first_output_; }
  uint32_t width() const { return width_; }
  Items<Node> nodes() const { return {*this, 0, rows_.size()}; }
  Items<Node> children(const Node& node) const { return {*this, node.first_child, node.children}; }

  // Calls visit(output, value) in ascending order. It may skip the values that are 0.
  template <class Visit>
  void for_each_value(NodeId node, const Visit& visit) const {
    if (width_ == 1) return visit(0, values_[node]);
    const double whole = values_are_counts_ ? weights_[node] : 1;
    for (uint32_t i = first_values_[node], end = first_values_[node + 1]; i < end; ++i) {
      visit(value_outputs_[i], values_[i] / whole);
    }
  }
  double value(NodeId node, uint32_t output = 0) const {
    double found = 0;
    for_each_value(node, [&](uint32_t k, double x) { found = k == output ? x : found; });
    return found;
  }

  Items<Rule> rules() const { return {*this, 0, rule_features_.size()}; }
  Items<Rule> rules(const Node& node) const { return {*this, node.first_rule, node.rule_count}; }
  std::span<const double> thresholds(const Rule& rule) const {
    return std::span(thresholds_).subspan(rule.first, rule.count);
  }
  std::span<const uint32_t> level_words(const Rule& rule) const {
    return std::span(level_words_).subspan(rule.first, rule.count);
  }

  // Whether a split has two children and one threshold or subset, which places every row.
  bool is_plain(const Node& node) const {
    const RuleKind kind = rules(node)[0].kind;
    return node.children == 2 && node.rule_count == 1 && node.unplaced < 2 &&
           kind != RuleKind::kReversedThresholds && kind != RuleKind::kListedLevels;
  }

  bool is_plain_binary() const {
    for (const Node& node : nodes()) {
      if (!node.is_leaf() && !is_plain(node)) return false;
    }
    return true;
  }

  Notes node_notes;
  Notes rule_notes;

 private:
  // Adding this wraps the two special values of `unplaced` round to 0 and 1, so they stay narrow.
  static constexpr uint32_t kUnplacedShift = 2;

  // Once these are inlined, only the fields that the caller uses are read.
  [[gnu::always_inline]] Node item(NodeId id, Node) const {
    const NodeId first_child = first_children_[id];
    const uint32_t first_rule = first_rules_[id], rules = first_rules_[id + 1] - first_rule;
    return {first_child,
            first_children_[id + 1] - first_child,
            first_rule,
            rules,
            unplaced_[id] - kUnplacedShift,
            {rows_[id], weights_[id], rules > 0 ? gains_[first_rule] : 0}};
  }
  [[gnu::always_inline]] Rule item(uint32_t index, Rule) const {
    return {rule_features_[index], static_cast<RuleKind>(rule_kinds_[index]), rule_firsts_[index],
            rule_counts_[index]};
  }

  void begin_node(NodeFacts facts);
  void add_values(std::span<const NodeValue> ascending_values, double weight);
  void add_value(double value, double weight);
  void add_rule(const Rule& rule);
  void check_rule(const Rule& rule, const Node& node, const Schema& schema) const;

  uint32_t first_output_;
  uint32_t width_;
  double newest_gain_ = 0;
  // With integer weights, class shares are stored as class counts, which need fewer bytes.
  bool values_are_counts_;

  // By node. The arrays of offsets have one extra entry, for the end.
  NarrowIntegers first_children_, first_rules_, first_values_, unplaced_, rows_;
  NarrowReals weights_;
  // With several outputs, only the values that are not 0.
  NarrowReals values_;
  NarrowIntegers value_outputs_;
  // By rule.
  NarrowIntegers rule_features_, rule_kinds_, rule_firsts_, rule_counts_;
  NarrowReals gains_;
  std::vector<double> thresholds_;
  std::vector<uint32_t> level_words_;
};

}  // namespace sapwood
