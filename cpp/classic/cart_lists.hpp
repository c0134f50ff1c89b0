// Each column's entries at a node of a growing CART tree, in order of rank.
//
// A node owns a contiguous slice of each presorted list. A split partitions the slice in place and
// renumbers the entries' positions, so a small node reads only a small range of memory. Any other
// column is sorted when a node needs it.
#pragma once

#include "classic/cart_splitter.hpp"
#include "classic/sorter.hpp"

namespace sapwood::cart {

// By feature, each presorted column's entries for a set of cases. It may be empty. Growing a tree
// reorders the lists, so each tree needs its own.
using Lists = std::vector<std::vector<Entry>>;

// Copies the entries of these cases, which must be distinct rows in ascending order.
Lists copy_lists(Context& context, const RankedTable& table, std::span<const Case> cases);

// Moves the lists out of the table, for a tree that is grown on every row.
Lists take_lists(RankedTable& table);

// A column that is not known to be constant at a node. If it is presorted, [begin, end) is the
// node's slice of its list.
struct ActiveColumn {
  FeatureId feature;
  uint32_t begin = 0, end = 0;
};

class SortedColumns {
 public:
  SortedColumns(const RankedTable& table, Lists lists);

  bool has_lists() const { return !lists_.empty(); }
  ActiveColumn at_root(FeatureId feature) const {
    return {feature, 0, has_lists() ? static_cast<uint32_t>(lists_[feature].size()) : 0};
  }

  // The result may point into `sorter`.
  SortedColumn at(std::span<const Case> cases, ActiveColumn active, Sorter& sorter);

  // `left` and `right` both start as the parent's slice. `new_positions` numbers the left child's
  // cases first, and then the right child's.
  void partition(ActiveColumn& left, ActiveColumn& right, const uint32_t* new_positions,
                 uint32_t left_rows, uint32_t right_rows, std::vector<Entry>& spare);

 private:
  std::span<Entry> slice_of(ActiveColumn active);

  const RankedTable& table_;
  Lists lists_;
};

}  // namespace sapwood::cart
