// A binned table, stored by column in blocks of rows.
//
// A block is one stretch of memory, and the unit of threading. A scattered column takes no room in
// it: the few rows that are not in its usual bin are listed instead.
#pragma once

#include <algorithm>
#include <vector>

#include "base/buffer.hpp"
#include "base/context.hpp"
#include "data/binning.hpp"

namespace sapwood {

inline constexpr size_t kMaxBlockRows = size_t{1} << 16;

// Equal blocks: as large as they may be, but enough of them to share among threads.
size_t block_rows_for(const Context& context, size_t rows);

// A row that is not in its column's usual bin.
struct Unusual {
  RowId row;
  BinId bin;
};

// Those of some ascending rows that are in a range.
inline std::span<const Unusual> within(std::span<const Unusual> all, Range rows) {
  return {std::ranges::lower_bound(all, rows.begin, {}, &Unusual::row),
          std::ranges::lower_bound(all, rows.end, {}, &Unusual::row)};
}

class BinTable {
 public:
  // `binning` must outlive the table. This one leaves the bins to be filled in.
  BinTable(Context& context, size_t rows, const Binning& binning);
  BinTable(Context& context, TableSource& source, const Binning& binning);

  // Some ascending rows of another.
  BinTable(Context& context, const BinTable& whole, std::span<const RowId> rows);

  const Binning& binning() const { return binning_; }
  size_t rows() const { return rows_; }
  size_t blocks() const { return ceil_div(rows_, block_rows_); }
  size_t block_capacity() const { return block_rows_; }
  Range rows_of(size_t block) const { return run(block, block_rows_, rows_); }

  // For a column that is not scattered. It may be read a few bytes past its last row.
  const uint8_t* column(size_t block, ColumnId id) const {
    return bins_.data() + block * block_bytes_ + column_offsets_[id];
  }
  uint8_t* column(size_t block, ColumnId id) {
    return bins_.data() + block * block_bytes_ + column_offsets_[id];
  }

  // For one that is.
  const std::vector<Unusual>& unusual(ColumnId id) const { return unusual_[id]; }
  std::vector<Unusual>& unusual(ColumnId id) { return unusual_[id]; }

  // For any column: its bins in a block. `room` holds them if the table does not.
  const uint8_t* bins(size_t block, ColumnId id, std::vector<uint8_t>& room) const {
    const BinnedColumn& own = binning_.columns[id];
    if (!own.scattered) return column(block, id);
    const Range rows = rows_of(block);
    room.resize(rows.size() * own.bin_bytes());
    const auto fill = [&]<class Bin>(Bin* out) {
      std::fill_n(out, rows.size(), static_cast<Bin>(own.usual));
      for (const auto [row, bin] : within(unusual_[id], rows)) out[row - rows.begin] = Bin(bin);
    };
    own.wide() ? fill(reinterpret_cast<BinId*>(room.data())) : fill(room.data());
    return room.data();
  }

 private:
  void bin_run(const TableView& batch, Range rows, size_t first_row, std::span<const ColumnId> ids);
  void bin_scattered(const TableView& batch, size_t first_row, std::span<const ColumnId> ids);

  const Binning& binning_;
  size_t rows_;
  size_t block_rows_;
  size_t block_bytes_ = 0;
  std::vector<size_t> column_offsets_;
  Buffer<uint8_t> bins_;
  std::vector<std::vector<Unusual>> unusual_;
};

}  // namespace sapwood
