// A binned table, stored in blocks of rows.
//
// A block is one stretch of memory, and the unit of threading. It holds every bin twice. Columns
// serve partitioning, which reads one feature. Panels serve histograms, which read all features of
// scattered rows: a panel keeps up to 32 bytes of each row together, so a row costs one cache miss
// and not one for each feature.
#pragma once

#include <vector>

#include "base/buffer.hpp"
#include "base/context.hpp"
#include "data/binning.hpp"

namespace sapwood {

inline constexpr size_t kMaxBlockRows = size_t{1} << 16;
inline constexpr size_t kPanelBytes = 32;

// Equal blocks: as large as they may be, but enough of them to share among threads.
size_t block_rows_for(size_t rows);

struct Panel {
  std::vector<ColumnId> columns;  // ascending
  bool wide = false;              // two bytes a bin
  size_t stride = 0;              // bytes a row
  size_t offset = 0;              // from the start of a block
};

class BinTable {
 public:
  // Validation rows are only ever routed, so they need no panels.
  enum class Layout { kColumns, kColumnsAndPanels };

  // `binning` must outlive the table.
  BinTable(Context& context, TableSource& source, const Binning& binning, Layout layout);

  const Binning& binning() const { return binning_; }
  size_t rows() const { return rows_; }
  size_t blocks() const { return ceil_div(rows_, block_rows_); }
  size_t block_capacity() const { return block_rows_; }
  Range rows_of(size_t block) const { return run(block, block_rows_, rows_); }
  size_t bytes() const { return bins_.size(); }
  const std::vector<Panel>& panels() const { return panels_; }

  // Both may be read a few bytes past their last row.
  const uint8_t* column(size_t block, ColumnId column) const {
    return bins_.data() + block * block_bytes_ + column_offsets_[column];
  }
  const uint8_t* panel(size_t block, const Panel& panel) const {
    return bins_.data() + block * block_bytes_ + panel.offset;
  }

 private:
  void lay_out(Layout layout);
  void bin_run(const TableView& batch, Range rows, size_t first_row);

  const Binning& binning_;
  size_t rows_;
  size_t block_rows_;
  size_t block_bytes_ = 0;
  std::vector<size_t> column_offsets_;
  std::vector<Panel> panels_;
  Buffer<uint8_t> bins_;
};

}  // namespace sapwood
