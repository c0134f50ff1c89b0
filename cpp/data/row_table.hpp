// A binned table again, by row, for histograms.
//
// Partitioning reads one column, but a histogram reads every column of scattered rows. A *panel*
// keeps up to 32 bytes of each row together, so a row costs one cache miss and not one for each
// column. Mostly constant columns go in sheets instead.
//
// A table on disk has panels for only two *windows* of blocks: one in use, and one being fetched.
#pragma once

#include <array>

#include "base/bit_set.hpp"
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

struct RowWindow {
  Range blocks;
  uint8_t* bins;
  size_t block_bytes;

  // It may be read a few bytes past its last row. Any bytes after a row's lanes are the caller's.
  uint8_t* panel(size_t block, const Panel& panel) const {
    return bins + (block - blocks.begin) * block_bytes + panel.offset;
  }
};

class RowTable {
 public:
  // `least_rows` is the fewest that a leaf may have.
  RowTable(Context& context, const BinTable& table, int64_t least_rows);
  RowTable(const RowTable&) = delete;

  size_t bytes() const { return bins_.size(); }
  const std::vector<Panel>& panels() const { return panels_; }
  const SheetPlan& sheets() const { return sheets_; }

  // Visits all the blocks in order, in at least one window. Only `columns` need be there.
  void for_each_window(const BitSet& columns, FunctionRef<void(const RowWindow&)> visit);

 private:
  using Rooms = std::array<std::vector<uint8_t>, kPanelBytes>;

  void lay_out();
  void fill(size_t block, const Panel& panel, const BitSet* columns, Rooms& rooms,
            uint8_t* block_start) const;

  Context& context_;
  const BinTable& table_;
  SheetPlan sheets_;
  std::vector<Panel> panels_;
  size_t block_bytes_ = 0;
  size_t window_blocks_;
  Buffer<uint8_t> bins_;
  std::vector<Rooms> rooms_;  // for each thread, and last for the reader
};

}  // namespace sapwood
