// Tracks which rows are in which node, on the CPU.
//
// Each block has its own list of its rows, and a partition is one segment of each block's list. So
// applying a split needs no merge, and a row index takes two bytes. Rows that the tree does not
// learn from, such as those that subsampling leaves out, stay at the end of the list.
#pragma once

#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "data/bin_table.hpp"
#include "grow/backend.hpp"
#include "kernels/partition.hpp"

namespace sapwood {

class RowPartitioner {
 public:
  // `first_row` is the number of rows that workers of lower rank hold.
  RowPartitioner(Context& context, const BinTable& table, RowId first_row);

  // Puts the sampled rows in partition 0, and returns their number.
  size_t reset(RowSample sample);

  void apply_splits(std::span<const NodeSplit> node_splits);

  std::span<const LocalRow> rows(PartitionId partition, size_t block) const;
  size_t blocks() const { return table_.blocks(); }
  size_t row_count(PartitionId partition, Range blocks) const;

  // These write each row's leaf to leaves[its index in the block]. Sampled rows are read from the
  // tree's partitions; other rows are routed from the root.
  void label_sampled(const GrownTree& tree, size_t block, size_t thread, NodeId* leaves);
  void label_unsampled(const GrownTree& tree, size_t block, size_t thread, NodeId* leaves);
  void label_all(const GrownTree& tree, size_t block, size_t thread, NodeId* leaves);

 private:
  struct Segment {
    uint32_t begin;
    uint32_t end;
  };

  // A column of a block that a thread has read from the disk.
  struct Fetched {
    size_t block = kNone;
    ColumnId column = kNone;
    std::vector<uint8_t> bins;
  };

  // Owns the Route that applies a split to one block.
  class Routing;

  const uint8_t* bins(size_t block, ColumnId column, size_t thread);
  size_t partition_rows(const Split& split, size_t block, size_t thread, std::span<LocalRow> rows);
  void label(const GrownNode& node, size_t block, size_t thread, std::span<const LocalRow> rows,
             NodeId* leaves);
  void route_from_root(const GrownTree& tree, size_t block, Segment rows, size_t thread,
                       NodeId* leaves);
  LocalRow* list(size_t block) { return lists_.data() + table_.rows_of(block).begin; }
  Segment& segment(PartitionId partition, size_t block) { return segments_[block][partition]; }

  Context& context_;
  const BinTable& table_;
  const RowId first_row_;
  const PartitionKernels kernels_;
  Buffer<LocalRow> lists_;
  std::vector<Buffer<LocalRow>> scratch_;       // by thread
  std::vector<Buffer<uint8_t>> marks_;          // by thread; all 0 outside a Routing
  std::vector<std::vector<Fetched>> fetched_;   // by thread; direct-mapped by column
  std::vector<std::vector<Segment>> segments_;  // by block, then by partition
};

}  // namespace sapwood
