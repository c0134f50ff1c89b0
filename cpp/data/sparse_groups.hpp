// Histograms that several mostly constant columns share, so that work follows the unusual rows.
//
// A *sheet* has a cell for each unusual bin of its columns, and cell 0 for the node's totals. Each
// usual bin is what the column's cells leave of those. Rows reach the cells in one of two ways:
//
//   lists    each row lists its cells.
//   bundle   no row is unusual in two of the columns, so one byte a row names its cell, or 0
//            (exclusive feature bundling: Ke and others, 2017). No conflict is ever allowed.
//
// Either way the sums are those that the columns' own histograms would hold.
#pragma once

#include <vector>

#include "data/bin_table.hpp"

namespace sapwood {

// A column's cells are, in order: its missing bin, the bins below the usual one going up, and those
// above it going down. So the sums along each of these runs are the sides of its cuts.
struct SparseColumn {
  ColumnId id;
  uint32_t default_bin;
  uint32_t top;      // later bins share this one's cell, having too few rows to be cut off
  bool has_missing;  // in a cell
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
  std::vector<size_t> with_missing;      // places among those
  std::vector<std::int8_t> joins = {0};  // by cell: 0 for the first of a run, and otherwise -1
  double entries_per_row = 1;

  std::vector<uint8_t> bundled;  // a bundle's cells, by row
  // Or the lists, by block. Each begins with cell 0.
  std::vector<std::vector<uint32_t>> starts;
  std::vector<std::vector<BinId>> lists;

  size_t group_bins() const { return joins.size(); }
};

// Where each column's histogram is. All workers get the same plan.
struct SparseGroupPlan {
  std::vector<ColumnId> dense;  // those that have their own, ascending
  std::vector<SparseGroup> bundles;
  std::vector<SparseGroup> listed;
};

// A column that cannot give each side of a split `min_leaf_rows` may be left out altogether.
SparseGroupPlan plan_sparse_groups(Context& context, const BinTable& table, int64_t min_leaf_rows);

}  // namespace sapwood
