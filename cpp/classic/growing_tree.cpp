#include "classic/growing_tree.hpp"

#include <algorithm>

#include "serve/walk.hpp"

namespace sapwood {
namespace {

void prefetch(const GrowingNode& node) {
  for (size_t at = 0; at < sizeof node; at += 64)
    __builtin_prefetch(reinterpret_cast<const char*>(&node) + at);
}

}  // namespace

uint32_t SplitRule::branch_of(const RankedColumn& column, Rank rank) const {
  if (rank == column.missing) return kNone;
  return uses_thresholds(kind) ? branch_for(kind, thresholds, column.value(rank))
                               : ListedLevels{words}.branch_of(rank);
}

SplitRule listed_rule(FeatureId feature, std::vector<std::pair<LevelId, uint32_t>> branches) {
  std::ranges::sort(branches);
  SplitRule rule{feature, RuleKind::kListedLevels};
  rule.words.reserve(2 * branches.size() + 1);
  for (const auto& [level, branch] : branches) rule.words.push_back(level);
  for (const auto& [level, branch] : branches) rule.words.push_back(branch);
  return rule;
}

void GrowingNode::make_leaf() {
  if (!is_leaf()) drop_children();
  rules.clear();
  notes.clear();
  stats.gain = 0;
  saw_missing = false;
}

uint32_t GrowingNode::heaviest_child() const {
  const auto weight = [](const GrowingNode& child) { return child.stats.weight; };
  return static_cast<uint32_t>(std::ranges::max_element(children, {}, weight) - children.begin());
}

void GrowingNode::drop_children() {
  std::vector<std::vector<GrowingNode>> pending;
  pending.push_back(std::exchange(children, {}));
  while (!pending.empty()) {
    std::vector<GrowingNode> siblings = std::move(pending.back());
    pending.pop_back();
    for (GrowingNode& child : siblings) {
      if (!child.is_leaf()) pending.push_back(std::exchange(child.children, {}));
    }
  }
}

std::vector<GrowingNode*> breadth_first(GrowingNode& root) {
  std::vector<GrowingNode*> nodes{&root};
  for (size_t id = 0; id < nodes.size(); ++id) {
    if (id + 16 < nodes.size()) __builtin_prefetch(&nodes[id + 16]->children);
    for (GrowingNode& child : nodes[id]->children) nodes.push_back(&child);
  }
  return nodes;
}

Tree to_tree(GrowingNode& root, uint32_t outputs) {
  constexpr size_t kAhead = 8;
  const std::vector<GrowingNode*> nodes = breadth_first(root);
  bool has_surrogates = false;
  std::vector<double> agreements, adjusted_agreements;
  Tree tree(0, outputs);
  std::map<std::string, std::vector<double>> node_notes;
  const auto note = [&](const char* name) -> std::vector<double>& {
    return node_notes.try_emplace(name, nodes.size(), kNaN).first->second;
  };
  std::vector<double>&impurity = note(kImpurityNote), &saw_missing = note(kSawMissingNote);
  bool all_gini = outputs > 1;
  for (size_t id = 0; id < nodes.size(); ++id) {
    const GrowingNode& node = *nodes[id];
    if (id + 2 * kAhead < nodes.size()) prefetch(*nodes[id + 2 * kAhead]);
    if (id + kAhead < nodes.size()) __builtin_prefetch(nodes[id + kAhead]->rules.data());
    tree.add_node(node.stats, node.values);
    impurity[id] = node.impurity;
    double gini = 0;
    for (const NodeValue& share : node.values) gini += gini_term(share.value);
    all_gini &= gini == node.impurity;
    saw_missing[id] = node.saw_missing;
    if (node.is_leaf()) continue;
    for (const auto& [name, value] : node.notes) note(name)[id] = value;
    tree.branch(static_cast<uint32_t>(node.children.size()), node.unplaced);
    for (const SplitRule& rule : node.rules) {
      uses_thresholds(rule.kind) ? tree.add_rule(rule.feature, rule.kind, rule.thresholds)
                                 : tree.add_rule(rule.feature, rule.kind, rule.words);
      agreements.push_back(rule.agreement);
      adjusted_agreements.push_back(rule.adjusted_agreement);
    }
    has_surrogates |= node.rules.size() > 1;
  }
  if (has_surrogates) {
    tree.rule_notes["agreement"] = NarrowReals(agreements);
    tree.rule_notes[kAdjustedAgreement] = NarrowReals(adjusted_agreements);
  }
  if (all_gini) node_notes.erase(kImpurityNote);
  for (const auto& [name, values] : node_notes) tree.node_notes[name] = NarrowReals(values);
  tree.shrink_to_fit();
  return tree;
}

std::vector<double> impurities_of(const Tree& tree) {
  const auto noted = tree.node_notes.find(kImpurityNote);
  if (noted != tree.node_notes.end()) return noted->second.expanded();
  std::vector<double> impurities(tree.nodes().size());
  for (NodeId id = 0; id < impurities.size(); ++id) {
    tree.for_each_value(id, [&](uint32_t, double share) { impurities[id] += gini_term(share); });
  }
  return impurities;
}

void derive_gains(GrowingNode& root) {
  for (GrowingNode* node : breadth_first(root)) {
    if (node->is_leaf()) continue;
    double gain = node->stats.weight * node->impurity;
    for (const GrowingNode& child : node->children) gain -= child.stats.weight * child.impurity;
    node->stats.gain = std::max(gain, 0.0);
  }
}

}  // namespace sapwood
