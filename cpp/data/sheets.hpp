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
struct SheetColumn {
  ColumnId id;
  uint32_t usual;
  uint32_t top;      // later bins share this one's cell, having too few rows to be cut off
  bool has_missing;  // in a cell
  uint32_t first_cell = 0;

  bool sees_missing() const { return has_missing || usual == kMissingBin; }
  uint32_t below() const { return usual > 0 ? usual - 1 : 0; }
  uint32_t cells() const { return has_missing + below() + (top - usual); }
  uint32_t cell_of(uint32_t bin) const {
    if (bin == kMissingBin) return first_cell;
    return first_cell + has_missing + (bin < usual ? bin - 1 : below() + top - std::min(bin, top));
  }
};

struct Sheet {
  std::vector<SheetColumn> columns;
  std::vector<size_t> with_missing;      // places among those
  std::vector<std::int8_t> joins = {0};  // by cell: 0 for the first of a run, and otherwise -1
  double entries_per_row = 1;

  std::vector<uint8_t> bundled;  // a bundle's cells, by row
  // Or the lists, by block. Each begins with cell 0.
  std::vector<std::vector<uint32_t>> starts;
  std::vector<std::vector<BinId>> lists;

  size_t cells() const { return joins.size(); }
};

// Where each column's histogram is. All workers get the same plan.
struct SheetPlan {
  std::vector<ColumnId> apart;  // those that have their own, ascending
  std::vector<Sheet> bundles;
  std::vector<Sheet> listed;
};

// A column that cannot give each side of a split `least_rows` may be left out altogether.
SheetPlan plan_sheets(Context& context, const BinTable& table, int64_t least_rows);

}  // namespace sapwood
