#include "learn/stored_trees.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/radix_sort.hpp"

namespace sapwood {
namespace {

void require_bins(bool holds) {
  if (!holds) {
    fail(
        "warm_start cannot go on with this Dataset: the model splits where its bins do not. Pass "
        "the table itself, or give the Dataset the first one as its reference.");
  }
}

Split to_split(const Tree& tree, const Node& node, const Binning& binning, bool bins) {
  const Rule rule = tree.rules(node)[0];
  Split split;
  split.column = column_of(binning, rule.feature);
  split.missing_left = node.unplaced == 0;
  require_bins(split.found());
  const BinnedColumn& column = binning.columns[split.column];
  if (!column.categorical) {
    split.threshold = tree.thresholds(rule)[0];
    if (!bins) return split;
    split.last_left = column.bin_of(split.threshold);
    require_bins(column.threshold(split.last_left) == split.threshold);
    return split;
  }
  split.left_bins = split.right_bins = BitSet(column.bins());
  for_each_bit(tree.level_words(rule), [&](size_t level) {
    require_bins(column.bin_of_level[level] != kMissingBin);
    (rule.kind == RuleKind::kLeftSubset ? split.left_bins : split.right_bins)
        .insert(column.bin_of_level[level]);
  });
  return split;
}

// Gives the tree's latest node this split.
void add_split(Tree& tree, const Split& split, const Binning& binning) {
  const BinnedColumn& column = binning.columns[split.column];
  tree.branch(2, split.missing_left ? 0 : 1);
  if (!column.categorical) {
    const double threshold =
        std::isnan(split.threshold) ? column.threshold(split.last_left) : split.threshold;
    return tree.add_rule(column.feature, RuleKind::kThresholds, std::span(&threshold, 1));
  }
  BitSet levels;
  for_each_bit(split.against_missing().words(),
               [&](size_t bin) { levels.insert(column.levels[bin - 1]); });
  tree.add_rule(column.feature, split.missing_left ? RuleKind::kRightSubset : RuleKind::kLeftSubset,
                levels.words());
}

}  // namespace

Tree to_stored(const GrownTree& grown, std::span<const double> weights, size_t first,
               std::span<const double> values, const Binning& binning) {
  std::vector<double> own(values.size() / grown.size());
  Tree tree(static_cast<uint32_t>(first), static_cast<uint32_t>(own.size()));
  for (size_t id = 0; id < grown.size(); ++id) {
    const GrownNode& node = grown[id];
    for (size_t k = 0; k < own.size(); ++k) own[k] = values[k * grown.size() + id];
    tree.add_node({static_cast<uint32_t>(node.rows), weights[id], node.split.gain}, own);
    if (!node.is_leaf()) add_split(tree, node.split, binning);
  }
  if (own.size() > 1) tree.shrink_to_fit();
  return tree;
}

std::vector<std::vector<double>> needs_of(const Model& model, bool bins) {
  std::vector<std::vector<double>> needs(model.schema.features.size());
  for (const Tree& tree : model.trees) {
    for (const Rule& rule : tree.rules()) {
      if (model.is_derived(rule.feature)) continue;
      std::vector<double>& own = needs[rule.feature];
      if (uses_thresholds(rule.kind)) {
        own.push_back(bins ? tree.thresholds(rule)[0] : kInfinity);
      } else if (rule.kind != RuleKind::kListedLevels) {
        for_each_bit(tree.level_words(rule), [&](size_t level) { own.push_back(double(level)); });
      }
    }
  }
  for (const Transform& transform : model.derived.transforms()) {
    if (const auto* own = std::get_if<CrossFeatures>(&transform)) {
      std::ranges::copy(inner_edges(own->first_edges),
                        std::back_inserter(needs[own->inputs.first]));
      std::ranges::copy(inner_edges(own->second_edges),
                        std::back_inserter(needs[own->inputs.second]));
    }
    for (const FeatureId id : inputs_of(transform).list()) {
      for (size_t level = 0; level < model.schema.features[id].levels.size(); ++level)
        needs[id].push_back(static_cast<double>(level));
    }
  }
  for (std::vector<double>& own : needs) keep_distinct(own);
  return needs;
}

GrownTree to_grown(const Tree& tree, const Binning& binning, bool bins) {
  if (!tree.is_plain_binary()) fail("warm_start cannot go on from trees of this kind.");
  GrownTree grown;
  for (const Node& node : tree.nodes()) {
    grown.push_back(node.is_leaf()
                        ? GrownNode{}
                        : GrownNode{to_split(tree, node, binning, bins), node.first_child});
  }
  return grown;
}

}  // namespace sapwood
