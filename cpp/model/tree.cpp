#include "model/tree.hpp"

#include <algorithm>
#include <cmath>

#include "base/bit_set.hpp"
#include "base/error.hpp"

namespace sapwood {
namespace {

void require(bool holds, const char* fault) {
  if (!holds) fail("a tree ", fault, ".");
}

uint32_t index_of(size_t size) {
  require(size < kStopHere, "is too large");
  return static_cast<uint32_t>(size);
}

template <class T>
Rule append(FeatureId feature, RuleKind kind, std::span<const T> items, std::vector<T>& store) {
  require(uses_thresholds(kind) == std::is_same_v<T, double>, "has a rule of the wrong kind");
  const uint32_t first = index_of(store.size());
  store.insert(store.end(), items.begin(), items.end());
  return {feature, kind, first, index_of(store.size()) - first};
}

}  // namespace

void Tree::begin_node(NodeFacts facts) {
  require(nodes_.size() < promised_nodes_, "has a node with no parent");
  nodes_.push_back({.first_rule = index_of(rules_.size()), .facts = facts});
}

void Tree::add_node(NodeFacts facts, std::span<const double> values) {
  require(values.size() == width_, "has a node with the wrong number of values");
  if (width_ == 1) {
    begin_node(facts);
    return values_.push_back(values[0]);
  }
  std::vector<NodeValue> listed;
  for (uint32_t k = 0; k < width_; ++k) listed.push_back({k, values[k]});
  add_node(facts, listed);
}

void Tree::add_node(NodeFacts facts, std::span<const NodeValue> ascending_values) {
  begin_node(facts);
  if (width_ == 1) values_.push_back(0);
  uint32_t least = 0;
  for (const auto [output, value] : ascending_values) {
    require(least <= output && output < width_, "has a value for no such output");
    least = output + 1;
    if (width_ == 1) {
      values_.back() = value;
    } else if (value != 0) {
      values_.push_back(value);
      value_outputs_.push_back(output);
    }
  }
  if (width_ != 1) value_ends_.push_back(index_of(values_.size()));
}

void Tree::branch(uint32_t children, uint32_t unplaced) {
  Node& node = nodes_.back();
  node.first_child = index_of(promised_nodes_);
  node.children = children;
  node.unplaced = unplaced;
  promised_nodes_ += children;
}

void Tree::add_rule(FeatureId feature, RuleKind kind, std::span<const double> thresholds) {
  rules_.push_back(append(feature, kind, thresholds, thresholds_));
  ++nodes_.back().rule_count;
}

void Tree::add_rule(FeatureId feature, RuleKind kind, std::span<const uint32_t> level_words) {
  rules_.push_back(append(feature, kind, level_words, level_words_));
  ++nodes_.back().rule_count;
}

void Tree::check(const Schema& schema, size_t outputs) const {
  require(nodes_.size() == promised_nodes_, "lacks some of its nodes");
  require(width_ > 0 && size_t{first_output_} + width_ <= outputs, "has no such output");
  require(std::all_of(values_.begin(), values_.end(), [](double x) { return std::isfinite(x); }),
          "has a value that is not finite");
  for (const auto& [name, figures] : node_notes) {
    require(figures.size() == nodes_.size(), "has notes that do not match its nodes");
  }
  for (const auto& [name, figures] : rule_notes) {
    require(figures.size() == rules_.size(), "has notes that do not match its rules");
  }
  for (const Node& node : nodes_) {
    require(node.facts.weight >= 0 && std::isfinite(node.facts.weight) && node.facts.gain >= 0,
            "has a weight or a gain that is out of range");
    if (node.is_leaf()) continue;
    require(node.children >= 2 && node.rule_count >= 1, "has a node that decides nothing");
    require(node.unplaced < node.children || node.unplaced >= kStopHere, "has no such branch");
    if (node.unplaced == kShareOut) {
      const auto children = std::span(nodes_).subspan(node.first_child, node.children);
      require(std::any_of(children.begin(), children.end(),
                          [](const Node& child) { return child.facts.weight > 0; }),
              "shares rows among branches of no weight");
    }
    for (const Rule& rule : rules(node)) check_rule(rule, node, schema);
  }
}

void Tree::check_rule(const Rule& rule, const Node& node, const Schema& schema) const {
  require(rule.feature < schema.features.size(), "splits on a column that the model lacks");
  const Feature& feature = schema.features[rule.feature];
  require(uses_thresholds(rule.kind) != is_categorical(feature.kind),
          "has a rule that does not suit its column");
  if (uses_thresholds(rule.kind)) {
    const auto cuts = thresholds(rule);
    require(cuts.size() == node.children - 1, "has the wrong number of thresholds");
    for (size_t i = 0; i < cuts.size(); ++i) {
      require(i == 0 ? !std::isnan(cuts[i]) : cuts[i - 1] < cuts[i], "has thresholds out of order");
    }
  } else if (rule.kind == RuleKind::kListedLevels) {
    const ListedLevels listed{level_words(rule)};
    size_t least = 0;
    for (const LevelId level : listed.levels()) {
      require(least <= level && level < feature.levels.size(), "has no such level");
      least = level + 1;
    }
    for (const uint32_t branch : listed.branches()) {
      require(branch < node.children, "has no such branch");
    }
  } else {
    for_each_bit(level_words(rule), [&](size_t level) {
      require(level < feature.levels.size(), "has no such level");
    });
  }
}

}  // namespace sapwood
