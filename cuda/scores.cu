#include "block.cuh"
#include "scores.cuh"

namespace sapwood::cuda {
namespace {

// A larger tree's sums are added straight to global memory, where the atomics seldom collide.
constexpr uint32_t kMostSharedNodes = 2048;

__global__ void fill_scores(RowPass pass, const double* base_scores, double* scores) {
  double* own = scores + size_t{pass.layer()} * pass.rows;
  pass.for_each([&](RowId row) { own[row] = base_scores[pass.layer()]; });
}

__global__ void route_rows(RowPass pass, const Route* routes, const NodeId* left_children,
                           NodeId* leaves) {
  pass.for_each([&](RowId row) {
    NodeId node = 0;
    while (left_children[node] != kNone)
      node = left_children[node] + !sends_left(routes[node], row);
    leaves[row] = node;
  });
}

__device__ void add_to(LeafSums& total, int64_t g, int64_t h, int64_t weight) {
  atomic_add(&total.g, g);
  atomic_add(&total.h, h);
  atomic_add(&total.weight, weight);
}

__global__ void sum_by_leaf(RowPass pass, const NodeId* leaves, const Gradient* gradients,
                            const float* weights, RowSample sample, LeafScales scales,
                            uint32_t shared_nodes, LeafSums* sums) {
  const SharedTotals totals(3 * shared_nodes);
  pass.for_each([&](RowId row) {
    if (!sample.keeps(row)) return;
    const NodeId leaf = leaves[row];
    const int64_t g = nearest_integer(gradients[row].g * scales.gradient.g);
    const int64_t h = nearest_integer(gradients[row].h * scales.gradient.h);
    const int64_t weight = weights ? nearest_integer(weights[row] * scales.weight) : 0;
    if (shared_nodes == 0) return add_to(sums[leaf], g, h, weight);
    totals.add(3 * leaf, g);
    totals.add(3 * leaf + 1, h);
    if (weights) totals.add(3 * leaf + 2, weight);
  });
  __syncthreads();
  for (NodeId node = threadIdx.x; node < shared_nodes; node += blockDim.x) {
    add_to(sums[node], totals[3 * node], totals[3 * node + 1], totals[3 * node + 2]);
  }
}

__global__ void add_values(RowPass pass, const NodeId* leaves, const double* values,
                           double* scores) {
  pass.for_each([&](RowId row) { scores[row] += values[leaves[row]]; });
}

}  // namespace

ScoredRows::ScoredRows(std::unique_ptr<DeviceBins> binned, std::span<const double> base_scores)
    : bins_(std::move(binned)),
      scores_(bins().rows() * base_scores.size()),
      leaves_(bins().rows()) {
  const RowPass pass(bins().rows(), base_scores.size());
  launch(fill_scores, pass.grid(), pass, values_.assign(base_scores), scores_.data());
}

std::span<const double> ScoredRows::copy_scores_to_host() {
  scores_.read(host_scores_);
  return host_scores_;
}

void ScoredRows::find_leaves(const GrownTree& tree) {
  std::vector<const Split*> splits;
  std::vector<NodeId> left_children;
  for (const GrownNode& node : tree) {
    splits.push_back(node.is_leaf() ? nullptr : &node.split);
    left_children.push_back(node.left);
  }
  const RowPass pass(leaves_.size());
  launch(route_rows, pass.grid(), pass, routes_.assign(splits, bins()),
         left_children_.assign(left_children), leaves_.data());
}

std::vector<LeafSums> ScoredRows::sum_leaves(const Gradient* gradients, const float* weights,
                                             RowSample sample, LeafScales scales) {
  const auto nodes = static_cast<uint32_t>(left_children_.size());
  const uint32_t shared_nodes = nodes <= kMostSharedNodes ? nodes : 0;
  const RowPass pass(leaves_.size());
  launch(sum_by_leaf, pass.grid(SharedTotals::bytes_for(3 * shared_nodes)), pass, leaves_.data(),
         gradients, weights, sample, scales, shared_nodes, sums_.zeroed(nodes));
  return sums_.read();
}

void ScoredRows::add_leaf_values(size_t output, std::span<const double> values) {
  const RowPass pass(leaves_.size());
  launch(add_values, pass.grid(), pass, leaves_.data(), values_.assign(values),
         scores_.data() + output * leaves_.size());
}

}  // namespace sapwood::cuda
