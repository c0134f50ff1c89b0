// One pass along a presorted column, which finds the best split of every node in a batch: the exact
// greedy and approximate algorithms of Chen and Guestrin (2016).
//
// Each node keeps its own running sums, and tries a cut on reaching a value above its *gate*. In
// the exact method the gate is the node's previous value. In the approximate method it is the
// smallest candidate at or above that value.
#pragma once

#include <span>
#include <vector>

#include "data/quantile_sketch.hpp"
#include "data/sorted_table.hpp"
#include "grow/constraints.hpp"
#include "grow/split_search.hpp"

namespace sapwood {

// A row's gradient, Hessian and node, packed in 16 bytes.
struct SweptRow {
  static constexpr int kNodeBits = 24;
  static_assert(kNodeBits + kWideBits < 64);

  int64_t g;
  uint64_t h_and_node;

  size_t node() const { return h_and_node % (1 << kNodeBits); }
  Sums sums() const { return {g, static_cast<int64_t>(h_and_node >> kNodeBits), 1}; }
};

// Node 0 stands for the rows that are in none of the others, and has no constraints.
struct SweptNode {
  const NodeConstraints* constraints = nullptr;
  Sums total = {};
};

// Each thread has its own.
class ColumnSweep {
 public:
  explicit ColumnSweep(const Context& context);

  // Begins a batch. The arguments must outlive it.
  void start(std::span<const SweptRow> rows, std::span<const SweptNode> nodes);

  // Finds each node's candidates: `gaps` + 1 quantiles or fewer, weighted by Hessian.
  void propose(const SortedTable::Column& column, size_t gaps,
               std::vector<std::vector<Rank>>& by_node);

  // `candidates` has a list for each node, one for them all, or none if every cut is to be tried.
  void search_numbers(ColumnId id, const SortedTable::Column& column,
                      std::span<const std::vector<Rank>> candidates);
  void search_levels(ColumnId id, const SortedTable::Column& column, const BinnedColumn& binned);

  // By node, over the columns searched so far.
  std::span<Split> best() { return best_; }

 private:
  struct alignas(64) Running {
    Side left;
    Side total;
    double to_beat;  // a cut must score above this to matter
    Rank last;
    Rank gate;
  };

  struct NodeExtras {
    Sums missing, implied;
    bool is_active = false;
    const Rank* candidate = nullptr;
    const Rank* end = nullptr;
  };

  template <class Visit>
  void for_each_row(std::span<const Entry> entries, const Visit& visit) const;
  template <class Visit>
  void in_order(const SortedTable::Column& column, const Visit& visit) const;
  template <bool kProposed, bool kPlain>
  void sweep(ColumnId id, const SortedTable::Column& column);

  void find_active_nodes(const SortedTable::Column& column);
  void try_cut(ColumnId id, const RankedColumn& column, size_t node, Rank next);

  const bool prefetches_;
  SplitSearch search_;
  std::span<const SweptRow> rows_;
  std::span<const SweptNode> nodes_;
  std::vector<Split> best_;

  // By node, for the current column.
  std::vector<Running> running_;
  std::vector<NodeExtras> extras_;
  std::vector<uint32_t> active_;  // the nodes that the column may split
  std::vector<QuantileSketch> sketches_;
  std::vector<std::vector<std::pair<BinId, Sums>>> levels_;
  std::vector<int64_t> histogram_;
};

}  // namespace sapwood
