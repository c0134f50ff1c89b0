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

__device__ void add_to(LeafSums& total, int64_t g, int64_t h, int64_t weight) {
  atomic_add(&total.g, g);
  atomic_add(&total.h, h);
  atomic_add(&total.weight, weight);
}

__global__ void sum_by_leaf(RowPass pass, DeviceRoutes routes, RowNodes starts, LeafTerms terms,
                            uint32_t shared_nodes, NodeId* leaves, LeafSums* sums) {
  const SharedTotals totals(3 * shared_nodes);
  const float* weights = terms.weights;
  pass.for_each([&](RowId row) {
    const Gradient gradient = terms.gradients[row];
    const NodeId leaf = leaves[row] =
        terms.sample.keeps(row) ? routes.leaf_below(starts[row], row) : kNone;
    if (leaf == kNone) return;
    const int64_t g = nearest_integer(gradient.g * terms.scales.gradient.g);
    const int64_t h = nearest_integer(gradient.h * terms.scales.gradient.h);
    const int64_t weight = weights ? nearest_integer(weights[row] * terms.scales.weight) : 0;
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

__global__ void add_values(RowPass pass, DeviceRoutes routes, const NodeId* leaves,
                           const double* values, double* scores) {
  pass.for_each([&](RowId row) {
    const double score = scores[row];
    const NodeId known = leaves ? leaves[row] : kNone;
    scores[row] = score + values[known == kNone ? routes.leaf_below(0, row) : known];
  });
}

}  // namespace

ScoredRows::ScoredRows(std::unique_ptr<DeviceBins> binned, std::span<const double> base_scores)
    : bins_(std::move(binned)), scores_(bins().rows() * base_scores.size()) {
  const RowPass pass(bins().rows(), base_scores.size());
  launch(fill_scores, pass.grid(), pass, stage(base_scores), scores_.data());
}

std::span<const double> ScoredRows::copy_scores_to_host() {
  if (!host_is_current_) scores_.read(host_scores_);
  host_is_current_ = true;
  return host_scores_;
}

void ScoredRows::assign_scores(std::span<const double> from_host) {
  host_is_current_ = false;
  scores_.assign(from_host);
}

std::vector<LeafSums> ScoredRows::sum_leaves(const GrownTree& tree, RowNodes starts,
                                             const LeafTerms& terms, NodeId* leaves) const {
  const auto nodes = static_cast<uint32_t>(tree.size());
  const uint32_t shared_nodes = nodes <= kMostSharedNodes ? nodes : 0;
  const RowPass pass(bins().rows());
  LeafSums* sums = stage_zeros<LeafSums>(nodes);
  launch(sum_by_leaf, pass.grid(SharedTotals::bytes_for(3 * shared_nodes)), pass,
         Routes(bins(), tree).staged(), starts, terms, shared_nodes, leaves, sums);
  return fetch(sums, nodes);
}

void ScoredRows::add_tree(const GrownTree& tree, size_t output, std::span<const double> values,
                          const NodeId* leaves) {
  host_is_current_ = false;
  const RowPass pass(bins().rows());
  launch(add_values, pass.grid(), pass, Routes(bins(), tree).staged(), leaves, stage(values),
         scores_.data() + output * bins().rows());
}

}  // namespace sapwood::cuda
