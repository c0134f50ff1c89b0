// Which rows of a table are in which node.
//
// Each block keeps its own list of its rows, and a part is one segment of that list in each block.
// So dividing a part needs no merging, and a row's number takes two bytes. Rows that the tree does
// not learn from, such as those left out of the sample, stand idle at the end of the list.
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

  // Puts the sampled rows in part 0, and returns their number.
  size_t reset(RowSample sample);

  void apply_splits(std::span<const NodeSplit> node_splits);

  std::span<const LocalRow> rows(PartitionId partition, size_t block) const;
  size_t blocks() const { return table_.blocks(); }
  size_t row_count(PartitionId partition, Range blocks) const;

  // These write the leaf of each row of a block to leaves[its place in the block].
  // The sampled rows are in the parts that the tree names; any others are routed from the root.
  void label_sampled(const GrownTree& tree, size_t block, size_t thread, NodeId* leaves);
  void label_unsampled(const GrownTree& tree, size_t block, size_t thread, NodeId* leaves);
  void label_all(const GrownTree& tree, size_t block, size_t thread, NodeId* leaves);

 private:
  struct Segment {
    uint32_t begin;
    uint32_t end;
  };

  // A column of a block that a worker has read from the disk.
  struct Fetched {
    size_t block = kNone;
    ColumnId column = kNone;
    std::vector<uint8_t> bins;
  };

  // A split as a test on one block, for as long as this lives.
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
  std::vector<Buffer<LocalRow>> scratch_;       // one for each worker
  std::vector<Buffer<uint8_t>> marks_;          // likewise, and all 0 between routings
  std::vector<std::vector<Fetched>> fetched_;   // by worker, then by column modulo their number
  std::vector<std::vector<Segment>> segments_;  // by block, then by part
};

}  // namespace sapwood
