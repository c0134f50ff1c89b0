#include "learn/exact_gains.hpp"

namespace sapwood {
namespace {

// A subtree must gain by this factor, so that rounding error does not count as a gain.
constexpr double kMargin = 1 + 0x1p-30;

double score_of(Side node, const SplitRules& rules) {
  return node.h + rules.l2 > 0 ? node_score(node, rules) : 0;
}

}  // namespace

ExactGains::ExactGains(const GrownTree& tree, std::span<const LeafSums> sums, Scales scales,
                       const SplitRules& rules)
    : tree_(tree), rules_(rules) {
  nodes_.reserve(tree.size());
  for (size_t id = 0; id < tree.size(); ++id) {
    nodes_.push_back({static_cast<double>(sums[id].g) / scales.g,
                      static_cast<double>(sums[id].h) / scales.h,
                      static_cast<double>(tree[id].rows)});
  }
}

double ExactGains::total(const SplitRules& rules) const {
  double leaves = 0;
  for (size_t id = 0; id < tree_.size(); ++id) {
    if (tree_[id].is_leaf()) leaves += score_of(nodes_[id], rules);
  }
  return larger(leaves - score_of(nodes_[0], rules), 0.0);
}

bool ExactGains::has_stalled(const GrowSettings& settings, double squares) const {
  const Side root = nodes_[0];
  if (root.h == 0 || !settings.could_split(tree_[0].rows, 0)) return false;
  // A leaf for every row would gain about this much.
  const double most = chance_gain(squares) * root.rows - score_of(root, {});
  return total({}) < smaller(chance_gain(squares), most / 2);
}

bool ExactGains::far_exceeds(const ExactGains& other, double squares) const {
  return total({}) > chance_gain(squares) && total(rules_) > 2 * other.total(rules_);
}

void ExactGains::add_to(std::span<double> gains) const {
  const auto score = [&](size_t id) { return score_of(nodes_[id], rules_); };
  for (size_t id = 0; id < tree_.size(); ++id) {
    if (!tree_[id].is_leaf())
      gains[id] += score(tree_[id].left) + score(tree_[id].left + 1) - score(id);
  }
}

GrownTree ExactGains::pruned_tree() const {
  std::vector<double> own(tree_.size()), best(tree_.size());
  for (size_t id = tree_.size(); id-- > 0;) {
    best[id] = own[id] = score_of(nodes_[id], rules_);
    if (tree_[id].is_leaf()) continue;
    const double below = best[tree_[id].left] + best[tree_[id].left + 1];
    if (below > own[id] * kMargin) best[id] = below;
  }
  GrownTree pruned;
  std::vector<NodeId> sources{0};
  for (size_t place = 0; place < sources.size(); ++place) {
    const NodeId id = sources[place], left = tree_[id].left;
    GrownNode& node =
        pruned.emplace_back(GrownNode{{}, kNone, tree_[id].rows, tree_[id].partition});
    if (best[id] == own[id]) continue;
    node.split = tree_[id].split;
    node.split.gain = larger(own[left] + own[left + 1] - own[id], 0.0);
    node.left = static_cast<NodeId>(sources.size());
    sources.insert(sources.end(), {left, left + 1});
  }
  return pruned;
}

}  // namespace sapwood
