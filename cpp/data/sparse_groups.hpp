// Sparse feature groups: mostly constant columns that share one histogram, so that building it
// costs time only for the rows outside their default bins.
//
// The shared histogram has a *group bin* for each non-default bin of each column, and group bin 0
// for the node's totals. A column's default bin is the totals minus its other bins. A group stores
// its rows in one of two ways:
//
// - Lists: each row lists its group bins, as in CSR.
// - A bundle: no row is outside the default bin in two columns, so one byte per row holds its group
//   bin, or 0. This is exclusive feature bundling (EFB; Ke and others, 2017), with no conflicts
//   allowed.
//
// Either way the sums equal those of the columns' own histograms.
#pragma once

#include <vector>

#include "data/bin_table.hpp"

namespace sapwood {

// A column's group bins form three runs: its missing bin, the bins below the default in ascending
// order, and those above it in descending order. So a run's prefix sum is one side of a cut.
struct SparseColumn {
  ColumnId id;
  uint32_t default_bin;
  uint32_t top;      // higher bins are merged into this one: they have too few rows for a leaf
  bool has_missing;  // whether the missing bin has a group bin
  uint32_t first_group_bin = 0;

  bool sees_missing() const { return has_missing || default_bin == kMissingBin; }
  uint32_t below() const { return default_bin > 0 ? default_bin - 1 : 0; }
  uint32_t group_bins() const { return has_missing + below() + (top - default_bin); }
  uint32_t group_bin_of(uint32_t bin) const {
    if (bin == kMissingBin) return first_group_bin;
    return first_group_bin + has_missing +
           (bin < default_bin ? bin - 1 : below() + top - std::min(bin, top));
  }
};

struct SparseGroup {
  static constexpr double kEntryCost = 2.5;  // of a list entry, in dense histogram updates

  std::vector<SparseColumn> columns;
  std::vector<size_t> with_missing;      // indexes into `columns`
  std::vector<std::int8_t> joins = {0};  // by group bin: 0 at the start of a run, else -1
  double entries_per_row = 1;

  std::vector<uint8_t> bundled;  // for a bundle: each row's group bin
  // For lists, by block: where each row's list starts, and the lists. Each begins with group bin 0.
  std::vector<std::vector<uint32_t>> starts;
  std::vector<std::vector<BinId>> lists;

  size_t group_bins() const { return joins.size(); }
};

// Which histogram each column is in. All workers get the same plan.
struct SparseGroupPlan {
  std::vector<ColumnId> dense;  // columns with their own histogram, ascending
  std::vector<SparseGroup> bundles;
  std::vector<SparseGroup> listed;
};

// A column that cannot give each side of a split `min_leaf_rows` may be left out of the plan.
SparseGroupPlan plan_sparse_groups(Context& context, const BinTable& table, int64_t min_leaf_rows);

}  // namespace sapwood
