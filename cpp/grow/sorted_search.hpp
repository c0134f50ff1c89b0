// Split search on sorted columns: exact, or among candidates that a quantile sketch proposes.
//
// Rows are never moved. Each records its partition, and one sweep serves a batch of nodes.
#pragma once

#include "base/buffer.hpp"
#include "grow/backend.hpp"
#include "grow/column_sweep.hpp"

namespace sapwood {

enum class Proposal { kEveryCut, kByTree, kByNode };

class SortedSearch {
 public:
  static constexpr size_t kMaxSearches = 1 << (SweptRow::kNodeBits - 2);  // in a batch

  // The approximate method proposes at most `candidates` cuts per column.
  SortedSearch(Context& context, const SortedTable& table, const Binning& binning,
               Proposal proposal, size_t candidates);

  // Puts the sampled rows in partition 0, and returns their number. `cells` must not be kNarrow.
  size_t start_tree(RowSample sample, std::span<const ColumnId> columns, RowCells cells);

  // See Backend.
  void apply_splits(std::span<const NodeSplit> node_splits);
  std::vector<BestSplits> find_splits(std::span<const NodeSearch> searches);

 private:
  Context& context_;
  const SortedTable& table_;
  const Binning& binning_;
  const Proposal proposal_;
  const size_t gaps_;
  std::vector<ColumnSweep> sweeps_;  // by thread

  std::vector<ColumnId> columns_;
  Buffer<SweptRow> rows_;
  Buffer<PartitionId> partitions_;             // by row; kNone if it is not in the sample
  std::vector<Sums> totals_;                   // by partition
  std::vector<std::vector<Rank>> candidates_;  // the tree's, by column
};

// Whether the split sends a row left. A numeric split must have its `threshold` set.
inline bool sends_left(const SortedTable& table, const Binning& binning, const Split& split,
                       RowId row) {
  const double value = table[split.column].at(row);
  if (value != value) return split.missing_left;
  const BinnedColumn& column = binning.columns[split.column];
  if (!column.categorical) return value <= split.threshold;
  return split.against_missing().contains(column.bin_of_level[static_cast<size_t>(value)]) !=
         split.missing_left;
}

}  // namespace sapwood
