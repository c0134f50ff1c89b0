#include "classic/growing_tree.hpp"

#include <algorithm>

#include "serve/walk.hpp"

namespace sapwood {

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
    for (GrowingNode& child : nodes[id]->children) nodes.push_back(&child);
  }
  return nodes;
}

Tree to_tree(GrowingNode& root, uint32_t outputs) {
  TreeBuilder builder(outputs);
  for (const GrowingNode* node : breadth_first(root)) {
    builder.add_node(node->stats, node->values, node->impurity, node->saw_missing);
    if (node->is_leaf()) continue;
    for (const auto& [name, value] : node->notes) builder.add_note(name, value);
    builder.add_split(static_cast<uint32_t>(node->children.size()), node->unplaced, node->rules);
  }
  return std::move(builder).finish();
}

std::vector<Tree> to_trees(std::span<GrowingNode> roots, uint32_t outputs) {
  std::vector<Tree> trees;
  for (GrowingNode& root : roots) trees.push_back(to_tree(root, outputs));
  return trees;
}

void TreeBuilder::add_node(NodeFacts facts, std::span<const NodeValue> values, double impurity,
                           bool saw_missing) {
  tree_.add_node(facts, values);
  impurities_.push_back(impurity);
  saw_missing_.push_back(saw_missing);
  double gini = 0;
  for (const NodeValue& share : values) gini += gini_term(share.value);
  all_gini_ &= gini == impurity;
}

void TreeBuilder::add_split(uint32_t children, uint32_t unplaced,
                            std::span<const SplitRule> rules) {
  tree_.branch(children, unplaced);
  for (const SplitRule& rule : rules) {
    uses_thresholds(rule.kind) ? tree_.add_rule(rule.feature, rule.kind, rule.thresholds)
                               : tree_.add_rule(rule.feature, rule.kind, rule.words);
    if (rules.size() == 1) continue;
    agreements_.resize(tree_.rules().size(), 1), adjusted_agreements_.resize(agreements_.size(), 1);
    agreements_.back() = rule.agreement, adjusted_agreements_.back() = rule.adjusted_agreement;
  }
}

void TreeBuilder::add_note(const char* name, double value) {
  std::vector<double>& values = notes_[name];
  values.resize(tree_.nodes().size(), kNaN);
  values.back() = value;
}

Tree TreeBuilder::finish() && {
  const auto padded = [](std::vector<double>& values, size_t size, double fill) {
    values.resize(size, fill);
    return NarrowReals(values);
  };
  if (!agreements_.empty()) {
    tree_.rule_notes["agreement"] = padded(agreements_, tree_.rules().size(), 1);
    tree_.rule_notes[kAdjustedAgreement] = padded(adjusted_agreements_, tree_.rules().size(), 1);
  }
  for (auto& [name, values] : notes_)
    tree_.node_notes[name] = padded(values, tree_.nodes().size(), kNaN);
  if (!all_gini_) (tree_.node_notes[kImpurityNote] = std::move(impurities_)).shrink_to_fit();
  (tree_.node_notes[kSawMissingNote] = std::move(saw_missing_)).shrink_to_fit();
  tree_.shrink_to_fit();
  return std::move(tree_);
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
