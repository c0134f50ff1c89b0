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

// Adds the block's rows to their leaves' sums. leaf_of(row) is kNone for a row to leave out.
template <class LeafOf>
__device__ void sum_rows(RowPass pass, const LeafTerms& terms, uint32_t shared_nodes,
                         LeafSums* sums, const LeafOf& leaf_of) {
  const SharedTotals totals(3 * shared_nodes);
  const float* weights = terms.weights;
  pass.for_each([&](RowId row) {
    const Gradient gradient = terms.gradients[row];
    const NodeId leaf = leaf_of(row);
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

__global__ void sum_by_leaf(RowPass pass, DeviceRoutes routes, RowNodes starts, LeafTerms terms,
                            uint32_t shared_nodes, NodeId* leaves, LeafSums* sums) {
  sum_rows(pass, terms, shared_nodes, sums, [&](RowId row) {
    return leaves[row] = terms.sample.keeps(row) ? routes.leaf_below(starts[row], row) : kNone;
  });
}

__global__ void sum_by_output(RowPass pass, const Gradient* gradients, const Scales* scales,
                              const NodeId* leaves, size_t nodes, uint32_t shared_nodes,
                              LeafSums* sums) {
  const size_t output = pass.layer();
  const LeafTerms terms{gradients + output * pass.rows, nullptr, {}, {scales[output]}};
  sum_rows(pass, terms, shared_nodes, sums + output * nodes,
           [&](RowId row) { return leaves[row]; });
}

__global__ void add_values(RowPass pass, DeviceRoutes routes, const NodeId* leaves,
                           const double* values, size_t nodes, size_t outputs, double* scores) {
  pass.for_each([&](RowId row) {
    const double first = scores[row];
    const NodeId known = leaves ? leaves[row] : kNone;
    const NodeId leaf = known == kNone ? routes.leaf_below(0, row) : known;
    scores[row] = first + values[leaf];
    for (size_t k = 1; k < outputs; ++k) scores[k * pass.rows + row] += values[k * nodes + leaf];
  });
}

uint32_t shared_nodes_of(size_t nodes) {
  return nodes <= kMostSharedNodes ? static_cast<uint32_t>(nodes) : 0;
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

void ScoredRows::save_scores(size_t spare) { spare_scores_[spare].copy_from(scores_); }

void ScoredRows::load_scores(size_t spare) {
  host_is_current_ = false;
  scores_.copy_from(spare_scores_.at(spare));
}

std::vector<LeafSums> ScoredRows::sum_leaves(const GrownTree& tree, RowNodes starts,
                                             const LeafTerms& terms, NodeId* leaves) const {
  const size_t nodes = tree.size();
  const uint32_t shared_nodes = shared_nodes_of(nodes);
  const RowPass pass(bins().rows());
  LeafSums* sums = stage_zeros<LeafSums>(nodes);
  launch(sum_by_leaf, pass.grid(SharedTotals::bytes_for(3 * shared_nodes)), pass,
         Routes(bins(), tree).staged(), starts, terms, shared_nodes, leaves, sums);
  return fetch(sums, nodes);
}

std::vector<LeafSums> ScoredRows::sum_all_outputs(size_t nodes, const Gradient* gradients,
                                                  std::span<const Scales> scales,
                                                  const NodeId* leaves) const {
  const uint32_t shared_nodes = shared_nodes_of(nodes);
  const RowPass pass(bins().rows(), scales.size());
  LeafSums* sums = stage_zeros<LeafSums>(scales.size() * nodes);
  launch(sum_by_output, pass.grid(SharedTotals::bytes_for(3 * shared_nodes)), pass, gradients,
         stage(scales), leaves, nodes, shared_nodes, sums);
  return fetch(sums, scales.size() * nodes);
}

void ScoredRows::add_tree(const GrownTree& tree, size_t output, std::span<const double> values,
                          const NodeId* leaves) {
  host_is_current_ = false;
  const RowPass pass(bins().rows());
  launch(add_values, pass.grid(), pass, Routes(bins(), tree).staged(), leaves, stage(values),
         tree.size(), values.size() / tree.size(), scores_.data() + output * bins().rows());
}

}  // namespace sapwood::cuda
