#include "classic/draft.hpp"

#include <algorithm>

#include "serve/walk.hpp"

namespace sapwood {
namespace {

void prefetch(const Draft& node) {
  for (size_t at = 0; at < sizeof node; at += 64)
    __builtin_prefetch(reinterpret_cast<const char*>(&node) + at);
}

}  // namespace

uint32_t DraftRule::branch_of(const RankedColumn& column, Rank rank) const {
  if (rank == column.missing) return kNone;
  return uses_thresholds(kind) ? place(kind, thresholds, column.value(rank))
                               : ListedLevels{words}.branch_of(rank);
}

DraftRule listed_rule(FeatureId feature, std::vector<std::pair<LevelId, uint32_t>> branches) {
  std::ranges::sort(branches);
  DraftRule rule{feature, RuleKind::kListedLevels};
  rule.words.reserve(2 * branches.size() + 1);
  for (const auto& [level, branch] : branches) rule.words.push_back(level);
  for (const auto& [level, branch] : branches) rule.words.push_back(branch);
  return rule;
}

void Draft::make_leaf() {
  if (!is_leaf()) drop_children();
  rules.clear();
  notes.clear();
  facts.gain = 0;
  saw_missing = false;
}

uint32_t Draft::heaviest_child() const {
  const auto weight = [](const Draft& child) { return child.facts.weight; };
  return static_cast<uint32_t>(std::ranges::max_element(children, {}, weight) - children.begin());
}

void Draft::drop_children() {
  std::vector<std::vector<Draft>> broods;
  broods.push_back(std::exchange(children, {}));
  while (!broods.empty()) {
    std::vector<Draft> brood = std::move(broods.back());
    broods.pop_back();
    for (Draft& child : brood) {
      if (!child.is_leaf()) broods.push_back(std::exchange(child.children, {}));
    }
  }
}

std::vector<Draft*> breadth_first(Draft& root) {
  std::vector<Draft*> nodes{&root};
  for (size_t id = 0; id < nodes.size(); ++id) {
    if (id + 16 < nodes.size()) __builtin_prefetch(&nodes[id + 16]->children);
    for (Draft& child : nodes[id]->children) nodes.push_back(&child);
  }
  return nodes;
}

Tree to_tree(Draft& root, uint32_t outputs) {
  constexpr size_t kAhead = 8;
  const std::vector<Draft*> nodes = breadth_first(root);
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
    const Draft& node = *nodes[id];
    if (id + 2 * kAhead < nodes.size()) prefetch(*nodes[id + 2 * kAhead]);
    if (id + kAhead < nodes.size()) __builtin_prefetch(nodes[id + kAhead]->rules.data());
    tree.add_node(node.facts, node.values);
    impurity[id] = node.impurity;
    double gini = 0;
    for (const NodeValue& share : node.values) gini += gini_term(share.value);
    all_gini &= gini == node.impurity;
    saw_missing[id] = node.saw_missing;
    if (node.is_leaf()) continue;
    for (const auto& [name, figure] : node.notes) note(name)[id] = figure;
    tree.branch(static_cast<uint32_t>(node.children.size()), node.unplaced);
    for (const DraftRule& rule : node.rules) {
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
  for (const auto& [name, figures] : node_notes) tree.node_notes[name] = NarrowReals(figures);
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

void derive_gains(Draft& root) {
  for (Draft* node : breadth_first(root)) {
    if (node->is_leaf()) continue;
    double gain = node->facts.weight * node->impurity;
    for (const Draft& child : node->children) gain -= child.facts.weight * child.impurity;
    node->facts.gain = std::max(gain, 0.0);
  }
}

}  // namespace sapwood
