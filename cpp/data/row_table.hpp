// A binned table again, by row, for histograms.
//
// Partitioning reads one column, but a histogram reads every column of scattered rows. A *panel*
// keeps up to 32 bytes of each row together, so a row costs one cache miss and not one for each
// column. Mostly constant columns go in sheets instead.
#pragma once

#include "data/sheets.hpp"

namespace sapwood {

inline constexpr size_t kPanelBytes = 32;

// One bin in each row of a panel: a column's, or a bundle's cell.
struct Lane {
  ColumnId column = kNone;
  const Sheet* sheet = nullptr;
};

struct Panel {
  std::vector<Lane> lanes;
  bool wide = false;  // two bytes a bin
  size_t stride = 0;  // bytes a row
  size_t offset = 0;  // from the start of a block
};

class RowTable {
 public:
  // `least_rows` is the fewest that a leaf may have.
  RowTable(Context& context, const BinTable& table, int64_t least_rows);
  RowTable(const RowTable&) = delete;

  size_t bytes() const { return bins_.size(); }
  const std::vector<Panel>& panels() const { return panels_; }
  const SheetPlan& sheets() const { return sheets_; }

  // It may be read a few bytes past its last row.
  const uint8_t* panel(size_t block, const Panel& panel) const {
    return bins_.data() + block * block_bytes_ + panel.offset;
  }

 private:
  void lay_out(const BinTable& table);
  void fill(const BinTable& table, size_t block, const Panel& panel);

  SheetPlan sheets_;
  std::vector<Panel> panels_;
  size_t block_bytes_ = 0;
  Buffer<uint8_t> bins_;
};

}  // namespace sapwood
