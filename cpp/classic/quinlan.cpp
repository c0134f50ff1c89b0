#include "classic/quinlan.hpp"

#include <numeric>

namespace sapwood::quinlan {
namespace {

SplitRule branch_per_level(FeatureId feature, std::span<const LevelId> levels) {
  SplitRule rule{feature, RuleKind::kListedLevels, {}, {levels.begin(), levels.end()}};
  for (uint32_t branch = 0; branch < levels.size(); ++branch) rule.words.push_back(branch);
  return rule;
}

// Sets `levels` to the union of the rule's levels and the cases', and returns each case's index in
// it, or kNone for a missing value.
std::vector<uint32_t> route_levels(const RankedColumn& column, const SplitRule& rule,
                                   std::span<const Case> cases, std::vector<LevelId>& levels) {
  Sorter sorter;
  const Entries known = known_of(sorter.sort(column, cases), column);
  std::vector<LevelId> present;
  double known_weight = 0;
  for_each_group(known, [&](Entries group) { present.push_back(group[0].rank); });
  for (const Entry entry : known) known_weight += cases[entry.position].weight;
  if (is_zero(known_weight) && known.size() < cases.size()) {  // every level then gets a share
    present.resize(column.missing);
    std::iota(present.begin(), present.end(), 0);
  }
  std::ranges::set_union(present, ListedLevels{rule.words}.levels(), std::back_inserter(levels));
  std::vector<uint32_t> branches(cases.size(), kNone);
  uint32_t branch = 0;
  for (const Entry entry : known) {
    while (levels[branch] != entry.rank) ++branch;
    branches[entry.position] = branch;
  }
  return branches;
}

}  // namespace

void Scorer::summarize(GrowingNode& node, size_t cases, ClassWeights& weights) const {
  node.stats = {static_cast<uint32_t>(cases), weights.total()};
  node.values = weights.shares();
  node.impurity = 0;
  for (const NodeValue& share : node.values) node.impurity -= information_(share.value);
}

Score Scorer::complete(Score score, double weight, double known, double branch_terms) const {
  const double bits = information_(weight) - branch_terms - information_(weight - known);
  score.split_information = bits / weight;
  score.ratio = is_zero(bits) ? 0 : score.gain / score.split_information;
  return score;
}

Score Scorer::score_levels(FeatureId feature, const GrowingNode& node, std::span<const Case> cases,
                           double min_weight, Workspace& workspace) const {
  const RankedColumn& column = problem_.table.columns[feature];
  const Entries known = known_of(workspace.sorter.sort(column, cases), column);
  if (known.empty() || known.front().rank == known.back().rank) return {};
  ClassWeights &branch = workspace.left, &all = workspace.right;
  all.clear();
  double bits_left = 0, branch_terms = 0;
  size_t heavy_branches = 0;
  for_each_group(known, [&](Entries group) {
    branch.clear();
    for (const Entry entry : group)
      branch.add(cases[entry.position].label, cases[entry.position].weight);
    branch.for_each([&](uint32_t label, double weight) { all.add(label, weight); });
    const double term = information_(branch.total());
    bits_left += term - branch.terms(information_);
    branch_terms += term;
    heavy_branches += at_most(min_weight, branch.total());
  });
  if (heavy_branches < 2) return {};
  const double gain = (all.bits(information_) - bits_left) / node.stats.weight;
  return complete({true, is_zero(gain * all.total()) ? 0 : gain}, node.stats.weight, all.total(),
                  branch_terms);
}

Score Scorer::score_cuts(FeatureId feature, const GrowingNode& node, std::span<const Case> cases,
                         double min_weight, Workspace& workspace) const {
  const RankedColumn& column = problem_.table.columns[feature];
  const Entries known = known_of(workspace.sorter.sort(column, cases), column);
  if (known.empty() || known.front().rank == known.back().rank) return {};
  ClassWeights &left = workspace.left, &right = workspace.right;
  left.clear();
  right.clear();
  double rows = 0;  // a fractional case counts as its whole row here
  for (const Entry entry : known) {
    const Case& each = cases[entry.position];
    right.add(each.label, each.weight);
    rows += std::max(problem_.weight(each.row), each.weight);
  }
  const double weight = node.stats.weight, known_weight = right.total();
  const size_t classes = std::max<size_t>(problem_.extras.declared_classes, problem_.outputs());
  double least = 0.1 * known_weight / static_cast<double>(classes);
  least = at_most(least, min_weight) ? min_weight : exceeds(least, 25) ? 25 : least;
  if (exceeds(2 * least, rows)) return {};

  const double bits = right.bits(information_);
  Score best;
  double left_weight = 0, cuts = 0;
  for (size_t i = 0; i + 1 < known.size(); ++i) {
    const Case& each = cases[known[i].position];
    left.add(each.label, each.weight);
    right.add(each.label, -each.weight);
    const Rank low = known[i].rank, high = known[i + 1].rank;
    if (low == high || !can_cut(column.values[low], column.values[high])) continue;
    if (!at_most(least, left.total()) || !at_most(least, right.total())) continue;
    ++cuts;
    const double gain = (bits - left.bits(information_) - right.bits(information_)) / weight;
    if (exceeds(gain, best.gain) && !is_zero(gain * known_weight)) {
      best = {.candidate = true, .gain = gain, .low = low, .high = high};
      left_weight = left.total();
    }
  }
  if (!best) return {};
  best.gain -= information_(cuts) / cuts / weight;
  if (at_most(best.gain, 0)) return {};
  return complete(best, weight, known_weight,
                  information_(left_weight) + information_(known_weight - left_weight));
}

Routing route_cases(const Problem& problem, const SplitRule& rule, Cases cases) {
  const RankedColumn& column = problem.table.columns[rule.feature];
  Routing routing;
  std::vector<uint32_t> branches;
  if (column.categorical) {
    branches = route_levels(column, rule, cases.items, routing.levels);
  } else {
    const Rank low_ranks = column.ranks_up_to(rule.thresholds[0]);
    branches = route(column, cases.items, [&](Rank rank) {
      return rank == column.missing ? kNone : uint32_t{rank >= low_ranks};
    });
  }
  const size_t count = column.categorical ? routing.levels.size() : 2;
  const CasePartition partition(std::move(cases), branches, count);
  double known = 0;
  for (size_t i = 0; i < count; ++i) known += partition.own_weight(i);
  routing.branches.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    const double share = is_zero(known) ? 1 / double(count) : partition.own_weight(i) / known;
    routing.branches.push_back(partition.branch(i, exceeds(share, 0) ? share : 0));
  }
  routing.shares = !partition.shared().empty();
  return routing;
}

void align_children(GrowingNode& node, const Routing& routing) {
  node.saw_missing = routing.shares;
  SplitRule& rule = node.rules[0];
  if (uses_thresholds(rule.kind) || routing.levels.size() == node.children.size()) return;
  if (!node.is_leaf()) {
    std::vector<GrowingNode> children(routing.levels.size());
    for (size_t i = 0; i < children.size(); ++i) {
      const uint32_t old = ListedLevels{rule.words}.branch_of(routing.levels[i]);
      if (old != kNone) children[i] = std::move(node.children[old]);
    }
    node.children = std::move(children);
  }
  rule = branch_per_level(rule.feature, routing.levels);
}

std::vector<Branch> split(const Problem& problem, GrowingNode& node, SplitRule rule,
                          const Score& score, Cases cases) {
  Routing routing = route_cases(problem, rule, std::move(cases));
  node.rules.push_back(std::move(rule));
  align_children(node, routing);
  node.notes = {{"information_gain", score.gain},
                {"split_information", score.split_information},
                {"gain_ratio", score.ratio}};
  return std::move(routing.branches);
}

void finish(const Problem& problem, GrowingNode& root, bool shares_missing) {
  std::vector<GrowingNode*> nodes{&root};
  while (!nodes.empty()) {
    GrowingNode& node = *nodes.back();
    nodes.pop_back();
    if (node.is_leaf()) continue;
    node.unplaced = shares_missing ? kShareOut : node.heaviest_child();
    SplitRule& rule = node.rules[0];
    const RankedColumn& column = problem.table.columns[rule.feature];
    if (column.categorical && node.children.size() < column.missing) {
      rule.words.push_back(static_cast<uint32_t>(node.children.size()));
      node.children.emplace_back();
    }
    for (GrowingNode& child : node.children) {
      if (child.is_leaf() && is_zero(child.stats.weight)) {
        child.stats = {};
        child.values = node.values;
      }
      nodes.push_back(&child);
    }
  }
  derive_gains(root);
}

}  // namespace sapwood::quinlan
