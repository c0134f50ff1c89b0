// Tracks which rows are in which node, on the GPU.
//
// Each row holds the number of its partition. One pass in row order applies a batch of splits, and
// lists the rows of the partitions whose histograms are to be built. The bins are row-major, so
// that pass streams the table, where splitting a list for each node would fetch it a row at a time.
// Sums are exact, so a list may be in any order.
#pragma once

#include <optional>

#include "block.cuh"
#include "routes.cuh"

namespace sapwood::cuda {

struct RowList {
  RowId* rows;  // null for all the table's rows
  uint32_t count;

  __device__ RowId operator[](uint32_t index) const { return rows ? rows[index] : index; }
};

// The node of a tree from which each row is still to be routed.
struct RowNodes {
  const PartitionId* partitions = nullptr;  // by row. If it is null, all start at the root
  const NodeId* nodes = nullptr;            // by partition

  __device__ NodeId operator[](RowId row) const {
    const PartitionId partition = partitions ? partitions[row] : kNone;
    return partition == kNone ? 0 : nodes[partition];
  }
};

class RowPartitioner {
 public:
  static constexpr size_t kBytesPerRow = sizeof(PartitionId) + sizeof(RowId);

  explicit RowPartitioner(const Bins& bins)
      : bins_(bins), partitions_(bins.rows()), lists_(bins.rows()) {}

  // Puts the sampled rows in partition 0, and returns their number.
  size_t reset(RowSample sample);

  // The rows are moved by the next pass.
  void apply_splits(std::span<const NodeSplit> node_splits);

  // The rows of each search's partition. They are valid until the next call.
  std::vector<RowList> list(std::span<const NodeSearch> searches);

  // For the tree just grown, or one pruned from it. Valid until the next wait().
  RowNodes nodes_in(const GrownTree& tree);

  // An item for each row, which is free from the end of one tree's growth to the next reset.
  uint32_t* scratch() const { return lists_.data(); }

 private:
  void pass(std::span<const uint32_t> list_of_partition, std::span<const RowList> lists);

  const Bins& bins_;
  DeviceArray<PartitionId> partitions_;  // kNone for a row outside the sample
  DeviceArray<RowId> lists_;
  std::vector<PartitionId> parents_;  // by partition
  std::optional<Routes> pending_;
};

}  // namespace sapwood::cuda
