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

Tree::Tree(uint32_t first_output, uint32_t width)
    : first_output_(first_output), width_(width), values_are_counts_(width != 1) {
  first_children_.push_back(1);
  first_rules_.push_back(0);
  first_values_.push_back(0);
}

void Tree::begin_node(NodeFacts facts) {
  const uint32_t promised = first_children_[rows_.size()];
  require(rows_.size() < promised, "has a node with no parent");
  first_children_.push_back(promised);
  first_rules_.push_back(index_of(rule_features_.size()));
  unplaced_.push_back(kUnplacedShift);
  rows_.push_back(facts.rows);
  weights_.push_back(facts.weight);
  newest_gain_ = facts.gain;
}

void Tree::add_value(double value, double weight) {
  if (values_are_counts_) {
    const double count = value * weight + 0x1p52 - 0x1p52;
    if (count / weight == value) return values_.push_back(count);
    NarrowReals shares;
    for (NodeId id = 0; id < rows_.size(); ++id) {
      const size_t end = id + 1 < rows_.size() ? first_values_[id + 1] : values_.size();
      for (size_t i = first_values_[id]; i < end; ++i) shares.push_back(values_[i] / weights_[id]);
    }
    values_ = std::move(shares);
    values_are_counts_ = false;
  }
  values_.push_back(value);
}

void Tree::add_node(NodeFacts facts, std::span<const double> values) {
  require(values.size() == width_, "has a node with the wrong number of values");
  if (width_ == 1) {
    begin_node(facts);
    return values_.push_back(values[0]);
  }
  std::vector<NodeValue> listed(width_);
  for (uint32_t k = 0; k < width_; ++k) listed[k] = {k, values[k]};
  add_node(facts, listed);
}

void Tree::add_node(NodeFacts facts, std::span<const NodeValue> ascending_values) {
  begin_node(facts);
  add_values(ascending_values, facts.weight);
}

void Tree::add_values(std::span<const NodeValue> ascending_values, double weight) {
  if (width_ == 1 && ascending_values.empty()) values_.push_back(0);
  uint32_t least = 0;
  for (const auto [output, value] : ascending_values) {
    require(least <= output && output < width_, "has a value for no such output");
    least = output + 1;
    if (width_ == 1) {
      values_.push_back(value);
    } else if (value != 0) {
      add_value(value, weight);
      value_outputs_.push_back(output);
    }
  }
  if (width_ != 1) first_values_.push_back(index_of(values_.size()));
}

void Tree::branch(uint32_t children, uint32_t unplaced) {
  first_children_.set_back(index_of(size_t{first_children_[rows_.size()]} + children));
  unplaced_.set_back(unplaced + kUnplacedShift);
}

void Tree::add_rule(const Rule& rule) {
  rule_features_.push_back(rule.feature);
  rule_kinds_.push_back(static_cast<uint32_t>(rule.kind));
  rule_firsts_.push_back(rule.first);
  rule_counts_.push_back(rule.count);
  gains_.push_back(newest_gain_);
  first_rules_.set_back(index_of(rule_features_.size()));
}

void Tree::add_rule(FeatureId feature, RuleKind kind, std::span<const double> thresholds) {
  add_rule(append(feature, kind, thresholds, thresholds_));
}

void Tree::add_rule(FeatureId feature, RuleKind kind, std::span<const uint32_t> level_words) {
  add_rule(append(feature, kind, level_words, level_words_));
}

void Tree::shrink_to_fit() {
  const auto shrink = [](auto&... arrays) { (arrays.shrink_to_fit(), ...); };
  shrink(first_children_, first_rules_, first_values_, unplaced_, rows_, weights_, values_,
         value_outputs_, rule_features_, rule_kinds_, rule_firsts_, rule_counts_, gains_,
         thresholds_, level_words_);
}

std::vector<double> Tree::values() const {
  const size_t count = nodes().size();
  std::vector<double> all(width_ * count);
  for (NodeId id = 0; id < count; ++id)
    for_each_value(id, [&](uint32_t output, double value) { all[output * count + id] = value; });
  return all;
}

void Tree::replace_values(std::span<const double> values) {
  values_ = {}, value_outputs_ = {}, first_values_ = {};
  values_are_counts_ = false;
  first_values_.push_back(0);
  const size_t count = nodes().size();
  std::vector<NodeValue> listed(width_);
  for (NodeId id = 0; id < count; ++id) {
    for (uint32_t k = 0; k < width_; ++k) listed[k] = {k, values[k * count + id]};
    add_values(listed, weights_[id]);
  }
  shrink_to_fit();
}

void Tree::renumber_features(std::span<const FeatureId> numbers) {
  NarrowIntegers features;
  for (const Rule& rule : rules()) features.push_back(numbers[rule.feature]);
  features.shrink_to_fit();
  rule_features_ = std::move(features);
}

void Tree::check(const Schema& schema, size_t outputs) const {
  require(rows_.size() == first_children_[rows_.size()], "lacks some of its nodes");
  require(width_ > 0 && size_t{first_output_} + width_ <= outputs, "has no such output");
  for (size_t i = 0; i < values_.size(); ++i) {
    require(std::isfinite(values_[i]), "has a value that is not finite");
  }
  for (const auto& [name, note] : node_notes) {
    require(note.size() == nodes().size(), "has notes that do not match its nodes");
  }
  for (const auto& [name, note] : rule_notes) {
    require(note.size() == rules().size(), "has notes that do not match its rules");
  }
  for (const Node& node : nodes()) {
    require(node.facts.weight >= 0 && std::isfinite(node.facts.weight) && node.facts.gain >= 0,
            "has a weight or a gain that is out of range");
    if (node.is_leaf()) continue;
    require(node.children >= 2 && node.rule_count >= 1, "has a node that decides nothing");
    require(node.unplaced < node.children || node.unplaced >= kStopHere, "has no such branch");
    if (node.unplaced == kShareOut) {
      double total = 0;
      for (const Node& child : children(node)) total += child.facts.weight;
      require(total > 0, "shares rows among branches of no weight");
    }
    for (const Rule& rule : rules(node)) check_rule(rule, node, schema);
  }
}

void Tree::check_rule(const Rule& rule, const Node& node, const Schema& schema) const {
  require(rule.feature < schema.features.size(), "splits on a column that the model lacks");
  const Feature& feature = schema.features[rule.feature];
  require(feature.kind != ColumnKind::kFreeText, "splits on free text");
  require(uses_thresholds(rule.kind) ? !feature.splits_by_subset() : is_categorical(feature.kind),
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
