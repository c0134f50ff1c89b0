#include "classic/cost_complexity.hpp"

#include <algorithm>

#include "classic/growing_tree.hpp"

namespace sapwood::cart {
namespace {

// Some splits that are pruned together.
struct Link {
  double added_risk;
  size_t splits;

  double alpha() const { return added_risk / static_cast<double>(splits); }
  bool operator<(const Link& other) const { return alpha() < other.alpha(); }
};

std::vector<double> node_risks(const Tree& tree, Risk risk, std::span<const Classes> targets) {
  std::vector<double> risks = impurities_of(tree);
  std::vector<size_t> target_of_output;
  for (size_t t = 0; t < targets.size(); ++t) {
    target_of_output.insert(target_of_output.end(), targets[t].labels.size(), t);
  }
  for (NodeId id = 0; id < risks.size(); ++id) {
    if (risk == Risk::kError && !targets.empty()) {
      std::vector<double> tops(targets.size());
      tree.for_each_value(id, [&](uint32_t output, double share) {
        double& top = tops[target_of_output[output]];
        top = std::max(top, share);
      });
      risks[id] = 0;
      for (const double top : tops) risks[id] += (1 - top) / static_cast<double>(tops.size());
    }
    risks[id] *= tree.nodes()[id].facts.weight / tree.nodes()[0].facts.weight;
  }
  return risks;
}

}  // namespace

// Weakest-link pruning in one bottom-up pass. Each node keeps a max-heap of the links below it. A
// link whose alpha is not below the node's is pruned along with the node, so it is merged into the
// node's link.
PruningPath pruning_path(const Tree& tree, Risk risk, std::span<const Classes> targets) {
  const auto nodes = tree.nodes();
  const std::vector<double> risks = node_risks(tree, risk, targets);
  PruningPath path{{{0, 0, 0}}, std::vector<double>(nodes.size())};
  std::vector<std::vector<Link>> heaps(nodes.size());
  for (size_t id = nodes.size(); id-- > 0;) {
    if (nodes[id].is_leaf()) {
      path.steps[0].risk += risks[id];
      ++path.steps[0].leaves;
      continue;
    }
    const NodeId left = nodes[id].first_child, right = left + 1;
    std::vector<Link> heap = std::move(heaps[left]), smaller = std::move(heaps[right]);
    if (heap.size() < smaller.size()) heap.swap(smaller);
    for (const Link link : smaller) {
      heap.push_back(link);
      std::push_heap(heap.begin(), heap.end());
    }
    const double added = risks[id] - risks[left] - risks[right];
    Link own{added > 100 * kTie * risks[id] ? added : 0, 1};
    for (; !heap.empty() && !survives(own.alpha(), heap[0].alpha()); heap.pop_back()) {
      own = {own.added_risk + heap[0].added_risk, own.splits + heap[0].splits};
      std::pop_heap(heap.begin(), heap.end());
    }
    path.alpha_of_node[id] = own.alpha();
    heap.push_back(own);
    std::push_heap(heap.begin(), heap.end());
    heaps[id] = std::move(heap);
  }
  for (size_t id = 0; id < nodes.size(); ++id) {
    for (uint32_t i = 0; i < nodes[id].children; ++i) {
      double& alpha = path.alpha_of_node[nodes[id].first_child + i];
      alpha = std::min(alpha, path.alpha_of_node[id]);
    }
  }
  std::ranges::sort(heaps[0], {}, [](Link link) { return std::pair(link.alpha(), link.splits); });
  for (const Link link : heaps[0]) {
    const PruningStep last = path.steps.back();
    path.steps.push_back({link.alpha(), last.risk + link.added_risk, last.leaves - link.splits});
  }
  return path;
}

}  // namespace sapwood::cart
