#include "classic/c45_pruning.hpp"

#include <cmath>
#include <optional>

#include "classic/significance.hpp"

namespace sapwood::quinlan {
namespace {

constexpr double kMargin = 0.1;  // the smaller tree wins unless it is worse by this

double errors_of(const GrowingNode& node) {
  double top = 0;
  for (const NodeValue& share : node.values) top = std::max(top, share.value);
  return node.stats.weight - node.stats.weight * top;
}

// The child with the most weight. The last one wins a tie.
GrowingNode& largest_branch(GrowingNode& node) {
  GrowingNode* largest = &node.children[0];
  for (GrowingNode& child : node.children) {
    if (at_most(largest->stats.weight, child.stats.weight)) largest = &child;
  }
  return *largest;
}

// Prunes bottom-up. On the way down it recomputes each node's statistics from the cases that reach
// it, so a raised subtree can simply be entered and pruned again.
class Pruner {
 public:
  Pruner(Context& context, const Problem& problem, Pruning pruning)
      : context_(context),
        problem_(problem),
        scorer_(problem),
        pessimistic_(pruning.confidence),
        raises_(pruning.raises),
        weights_(problem.outputs()) {}

  void prune(GrowingNode& root, Cases cases) {
    enter(root, std::move(cases));
    while (!path_.empty()) {
      context_.poll();
      Visit& visit = path_.back();
      if (const size_t next = visit.done++; next < visit.routing.branches.size()) {
        enter(visit.node->children[next], visit.routing.branches[next].gather());
        continue;
      }
      Visit last = std::move(visit);
      path_.pop_back();
      decide(last);
    }
  }

 private:
  struct Visit {
    GrowingNode* node;
    Cases cases;
    Routing routing;
    size_t done = 0;
  };

  double as_leaf(const GrowingNode& node) const {
    return pessimistic_.estimate(node.stats.weight, errors_of(node));
  }

  void enter(GrowingNode& node, Cases cases) {
    weights_.assign(cases.items);
    scorer_.summarize(node, cases.items.size(), weights_);
    node.estimate = as_leaf(node);
    if (node.is_leaf()) return;
    Routing routing = route_cases(problem_, node.rules[0], cases);
    align_children(node, routing);
    path_.push_back({&node, std::move(cases), std::move(routing)});
  }

  void decide(Visit& visit) {
    GrowingNode& node = *visit.node;
    const double leaf = node.estimate;
    double subtree = 0;
    for (const GrowingNode& child : node.children) subtree += child.estimate;
    GrowingNode& largest = largest_branch(node);
    const double raised = !raises_            ? kInfinity
                          : largest.is_leaf() ? leaf
                                              : estimate_if_raised(visit, largest);

    if (at_most(leaf, subtree + kMargin) && at_most(leaf, raised + kMargin)) {
      node.make_leaf();
    } else if (at_most(raised, subtree + kMargin)) {
      node = GrowingNode(std::move(largest));
      enter(node, std::move(visit.cases));
    } else {
      node.estimate = subtree;
    }
  }

  // The estimated errors of `branch` if it were raised, and so received all its parent's cases.
  double estimate_if_raised(const Visit& visit, const GrowingNode& branch) {
    // The branch's leaves already count its own cases, so only its siblings' cases need routing.
    // That keeps a very deep tree from taking cubic time. It does not hold where cases with missing
    // values are split among branches, since the new cases would change the proportions.
    if (!visit.routing.shares) {
      std::vector<Case> others;
      for (size_t i = 0; i < visit.routing.branches.size(); ++i) {
        if (&visit.node->children[i] == &branch) continue;
        const auto own = visit.routing.branches[i].own.items;
        others.insert(others.end(), own.begin(), own.end());
      }
      if (const auto estimate = estimate_subtree(branch, Cases(std::move(others)), true))
        return *estimate;
    }
    return *estimate_subtree(branch, visit.cases, false);
  }

  // The estimated errors of the subtree at `top` for these cases. They are either `added` to the
  // cases that it has, or replace them. Returns nullopt if cases are added and any split on their
  // way meets a missing value.
  std::optional<double> estimate_subtree(const GrowingNode& top, Cases cases, bool added) {
    double total = 0;
    std::vector<std::pair<const GrowingNode*, Branch>> pending{{&top, {std::move(cases)}}};
    while (!pending.empty()) {
      const auto [node, branch] = std::move(pending.back());
      pending.pop_back();
      if (branch.size() == 0) {
        total += added && node ? node->estimate : 0;
      } else if (!node || node->is_leaf()) {
        total += estimate_of(branch, added ? node : nullptr);
      } else {
        Routing routing = route_cases(problem_, node->rules[0], branch.gather());
        if (added && (routing.shares || node->saw_missing)) return std::nullopt;
        for (uint32_t i = 0; i < routing.branches.size(); ++i) {
          const ListedLevels listed{node->rules[0].words};
          const uint32_t child = routing.levels.empty() ? i : listed.branch_of(routing.levels[i]);
          pending.emplace_back(child == kNone ? nullptr : &node->children[child],
                               std::move(routing.branches[i]));
        }
      }
    }
    return total;
  }

  double estimate_of(const Branch& branch, const GrowingNode* existing) {
    weights_.assign(branch.own.items);
    for (const Case& each : branch.shared) weights_.add(each.label, each.weight * branch.share);
    if (existing) {
      for (const auto [label, share] : existing->values)
        weights_.add(label, share * existing->stats.weight);
    }
    return pessimistic_.estimate(weights_.total(), weights_.total() - weights_.heaviest());
  }

  Context& context_;
  const Problem& problem_;
  const Scorer scorer_;
  const PessimisticError pessimistic_;
  const bool raises_;
  ClassWeights weights_;
  std::vector<Visit> path_;
};

}  // namespace

// J48 holds the confidence as a float.
PessimisticError::PessimisticError(double confidence)
    : log_confidence_(log_positive(static_cast<float>(std::max(confidence, 1e-30)))),
      z_(normal_quantile_above(log_confidence_)) {}

double PessimisticError::extra(double n, double errors) const {
  if (errors < 1) {
    const double none = n * (1 - exp_negative(log_confidence_ / n));
    return errors <= 0 ? none : none + errors * (extra(n, 1) - none);
  }
  if (errors + 0.5 >= n) return std::max(n - errors, 0.0);
  const double f = (errors + 0.5) / n, z2 = z_ * z_;
  const double spread = z_ * std::sqrt(f / n - f * f / n + z2 / (4 * n * n));
  return n * ((f + z2 / (2 * n) + spread) / (1 + z2 / n)) - errors;
}

void collapse(GrowingNode& root) {
  const std::vector<GrowingNode*> nodes = breadth_first(root);
  for (size_t id = nodes.size(); id-- > 0;) {
    GrowingNode& node = *nodes[id];
    node.estimate = node.is_leaf() ? errors_of(node) : 0;
    for (const GrowingNode& child : node.children) node.estimate += child.estimate;
    if (node.estimate >= errors_of(node) - 1e-3) node.make_leaf();
  }
}

void prune(Context& context, const Problem& problem, GrowingNode& root, Cases cases,
           Pruning pruning) {
  Pruner(context, problem, pruning).prune(root, std::move(cases));
}

}  // namespace sapwood::quinlan
