// The histogram method on the CPU: builds histograms, does histogram subtraction, and scans for
// splits, for a batch of nodes.
//
// A *unit* of work is a sparse group, or some columns of a feature group, for one node and its
// sibling. The thread that builds a unit scans it while it is still in the CPU cache. A large unit
// is built in *pieces* of blocks, and the thread that finishes the last piece scans it. A unit that
// the pool will not cache is built in the thread's workspace. With a table on disk or several
// workers, all histograms are built first and scanned afterwards.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "data/row_table.hpp"
#include "grow/row_partitioner.hpp"
#include "grow/sparse_group_search.hpp"

namespace sapwood {

// Receives an index into a list of slots, and one column's histogram in that slot. A numeric
// column's holds prefix sums.
using HistogramVisit = FunctionRef<void(size_t place, ColumnId, Histogram, size_t thread)>;

class HistogramSearch {
 public:
  HistogramSearch(Context& context, const BinTable& table, const RowPartitioner& partitioner,
                  int64_t min_leaf_rows);

  // Shares the other's table, which is in memory, so that both can grow trees at the same time.
  HistogramSearch(Context& context, const HistogramSearch& other,
                  const RowPartitioner& partitioner);

  size_t slots() const { return slots_.size(); }

  // Only `columns`, in ascending order, will be summed and searched.
  void start_tree(std::span<const ColumnId> columns, RowCells cells);

  // See Backend.
  int64_t min_rows_to_cache() const;
  std::vector<BestSplits> find_splits(std::span<const NodeSearch> searches);

  // For symmetric trees. These cover all the tree's columns if `only` is kNone. One thread visits
  // all of a column's histograms, in the order of `slots`.
  void build(std::span<const NodeSearch> searches, ColumnId only);
  void read(std::span<const SlotId> slots, ColumnId only, HistogramVisit visit);

 private:
  // A column or a sparse group that this tree uses.
  struct Column : GroupMember {
    bool categorical;
    size_t first_word;  // of its histogram, in a slot
    size_t bins;
  };

  struct GroupColumns {
    const FeatureGroup* group;  // null for a sparse group of lists
    Range columns;              // in columns_
  };

  struct Unit;

  struct Piece {
    Unit* unit;
    Range blocks;
    size_t work;
  };

  struct Workspace {
    Buffer<RowChunk> chunk;
    std::vector<HistogramTarget> targets;
    Buffer<int64_t> totals;  // one piece's sums, or a unit that is not cached
    Buffer<uint64_t> wide_cells;
    SplitSearch search;
    SparseGroupSearch sparse_search;
  };

  struct Plan;

  void allocate(size_t pool_bytes);
  std::vector<BestSplits> search(std::span<const NodeSearch> searches, Range columns,
                                 bool by_owner);
  void sum_rows(std::span<const NodeSearch> searches, Range columns);
  Range reduce_scatter(std::span<const NodeSearch> searches);
  void allreduce(std::span<const NodeSearch> searches, Range columns);
  Plan plan(std::span<const NodeSearch> searches, Range columns, Range blocks);
  bool is_single_pass() const;
  bool cumulates_cells(const Unit& unit) const;
  double work_per_row(const GroupColumns& some) const;
  size_t inlined_offset_in(const FeatureGroup& group) const;
  Range columns_of(ColumnId only) const;
  std::span<int64_t> totals_of(const NodeSearch& search, Range columns);
  Range words_of(Range columns) const;
  void build(const Piece& piece, const RowWindow& window, int64_t* totals, bool adds,
             Workspace& space) const;
  void build_listed(const Piece& piece, int64_t* totals, Workspace& space) const;
  bool add_piece(const Piece& piece, const RowWindow& window, Workspace& space);
  void scan(Unit& unit, int64_t* totals, Workspace& space);

  Context& context_;
  const BinTable& table_;
  const std::shared_ptr<RowTable> by_row_;
  const RowPartitioner& partitioner_;
  const HistogramKernels kernels_;
  size_t slot_words_ = 0;
  std::vector<Buffer<int64_t>> slots_;  // each is allocated when first used
  std::vector<Workspace> workspaces_;

  std::vector<Column> columns_;
  std::vector<GroupColumns> groups_;
  RowCells cells_{};
  bool inlines_gradients_ = false;
  BitSet tree_columns_;
};

}  // namespace sapwood
