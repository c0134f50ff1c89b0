// A binned table on the GPU, with each row's scores and its leaf in the latest tree.
//
// Leaves are found by routing the rows from the root in row order, and not from the row partition.
// That keeps memory access coalesced, and treats sampled, unsampled and validation rows alike.
//
// Rows are routed from the root in their own order, and not read from the parts. That keeps every
// access consecutive, and treats sampled, idle and validation rows alike.
#pragma once

#include "bins.cuh"
#include "gradients.cuh"

namespace sapwood::cuda {

class ScoredRows {
 public:
  ScoredRows(std::unique_ptr<DeviceBins> bins, std::span<const double> base_scores);

  const Bins& bins() const { return static_cast<const Bins&>(*bins_); }
  const double* scores() const { return scores_.data(); }
  std::span<const double> copy_scores_to_host();
  void assign_scores(std::span<const double> from_host) { scores_.assign(from_host); }

  void find_leaves(const GrownTree& tree);

  // These three use the leaves last found.
  std::span<const NodeId> copy_leaves_to_host() {
    leaves_.read(host_leaves_);
    return host_leaves_;
  }
  std::vector<LeafSums> sum_leaves(const Gradient* gradients, const float* weights,
                                   RowSample sample, LeafScales scales);
  void add_leaf_values(size_t output, std::span<const double> values);

 private:
  std::unique_ptr<DeviceBins> bins_;
  DeviceArray<double> scores_;
  DeviceArray<NodeId> leaves_;
  std::vector<double> host_scores_;
  std::vector<NodeId> host_leaves_;

  Routes routes_;
  DeviceArray<NodeId> left_children_;
  DeviceArray<LeafSums> sums_;
  DeviceArray<double> values_;
};

}  // namespace sapwood::cuda
