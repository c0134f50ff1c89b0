// A binned table on the GPU, with each row's scores.
//
// Rows are routed in row order, which keeps memory access coalesced, and treats sampled, unsampled
// and validation rows alike.
#pragma once

#include <map>

#include "gradients.cuh"
#include "row_partitioner.cuh"

namespace sapwood::cuda {

// What a leaf's totals are summed from.
struct LeafTerms {
  const Gradient* gradients;
  const float* weights;  // optional
  RowSample sample;
  LeafScales scales;
};

class ScoredRows {
 public:
  ScoredRows(std::unique_ptr<DeviceBins> bins, std::span<const double> base_scores);

  const Bins& bins() const { return static_cast<const Bins&>(*bins_); }
  const double* scores() const { return scores_.data(); }
  std::span<const double> copy_scores_to_host();  // it copies only if they have changed
  void assign_scores(std::span<const double> from_host);
  void save_scores(size_t spare);
  void load_scores(size_t spare);

  // Also writes each sampled row's leaf to `leaves`, and kNone for the other rows.
  std::vector<LeafSums> sum_leaves(const GrownTree& tree, RowNodes starts, const LeafTerms& terms,
                                   NodeId* leaves) const;

  // The same for every output, from the `leaves` that sum_leaves wrote.
  std::vector<LeafSums> sum_all_outputs(size_t nodes, const Gradient* gradients,
                                        std::span<const Scales> scales, const NodeId* leaves) const;

  // As Engine::add_tree. A row whose leaf is not given is routed from the root.
  void add_tree(const GrownTree& tree, size_t output, std::span<const double> values,
                const NodeId* leaves = nullptr);

 private:
  std::unique_ptr<DeviceBins> bins_;
  DeviceArray<double> scores_;
  std::map<size_t, DeviceArray<double>> spare_scores_;
  std::vector<double> host_scores_;
  bool host_is_current_ = false;
};

}  // namespace sapwood::cuda
