// A binned table with a quantized gradient for each row: all that growing one tree needs.
#pragma once

#include "grow/grower.hpp"
#include "support/cells.hpp"
#include "support/training.hpp"

namespace sapwood::test {

using Rows = std::vector<RowId>;

struct Resources {
  size_t threads = 1;
  size_t slots = 64;
  size_t leaf_batch = 8;
  int64_t min_rows_to_cache = 0;
};

class Fixture {
 public:
  Fixture(const TableShape& shape, size_t max_bins, uint64_t seed);

  const std::vector<BinnedColumn>& columns() const { return binning_.columns; }
  BinId bin_of(ColumnId column, RowId row) const { return bins_[column][row]; }
  Sums gradient(RowId row) const { return gradients_[row]; }
  Sums total_of(const Rows& rows) const;
  Rows all_rows() const;

  // The rows that go left, and those that go right.
  std::pair<Rows, Rows> divide(const Rows& rows, const Split& split) const;

  // What a split gains over some nodes, each of which skips it if it would gain too little.
  double gain_of(const std::vector<Rows>& nodes, const Split& split, const SplitRules& rules) const;

  // Grows a tree with the core, and checks that the core then puts each row in its right leaf.
  GrownTree grow(const GrowSettings& settings, const SplitRules& rules, Resources resources = {},
                 const Constraints& constraints = {}) const;

 private:
  bool goes_left(RowId row, const Split& split) const;

  Problem problem_;
  Binning binning_;
  std::vector<std::vector<BinId>> bins_;
  std::vector<Sums> gradients_;
};

}  // namespace sapwood::test
