// A binned table, stored by column in blocks of rows.
//
// A block is one stretch of memory, and the unit of threading. A scattered column takes no room in
// it: the few rows that are not in its usual bin are listed instead. A table on disk has no such
// columns, and holds no block in memory.
#pragma once

#include <algorithm>
#include <vector>

#include "base/buffer.hpp"
#include "base/context.hpp"
#include "data/bin_cache.hpp"
#include "data/binning.hpp"

namespace sapwood {

inline constexpr size_t kMaxBlockRows = size_t{1} << 16;

// Equal blocks: as large as they may be, but enough of them to share among threads.
size_t block_rows_for(const Context& context, size_t rows);

// A row that is not in its column's usual bin.
struct SparseEntry {
  RowId row;
  BinId bin;
};

// Those of some ascending rows that are in a range.
inline std::span<const SparseEntry> within(std::span<const SparseEntry> all, Range rows) {
  return {std::ranges::lower_bound(all, rows.begin, {}, &SparseEntry::row),
          std::ranges::lower_bound(all, rows.end, {}, &SparseEntry::row)};
}

class BinTable {
 public:
  // Some ascending rows of a table.
  struct Selection {
    const BinTable* table;
    std::span<const RowId> rows;
  };

  // `binning` must outlive the table. The first two leave the bins to be filled in, and the second
  // has the rows, the blocks and the folders of `like`.
  BinTable(Context& context, size_t rows, const Binning& binning, CacheOptions cache = {});
  BinTable(const BinTable& like, const Binning& binning);
  BinTable(Context& context, TableSource& source, const Binning& binning, CacheOptions cache = {});

  // One after another, from tables of one binning. Many rows of a table on disk stay on disk.
  BinTable(Context& context, std::span<const Selection> parts);

  const Binning& binning() const { return binning_; }
  bool on_disk() const { return cache_ != nullptr; }
  const CacheOptions& cache() const { return options_; }
  size_t rows() const { return rows_; }
  size_t blocks() const { return ceil_div(rows_, block_rows_); }
  size_t block_capacity() const { return block_rows_; }
  Range rows_of(size_t block) const { return run(block, block_rows_, rows_); }

  // For a scattered column.
  const std::vector<SparseEntry>& sparse_entries(ColumnId id) const { return sparse_entries_[id]; }
  std::vector<SparseEntry>& sparse_entries(ColumnId id) { return sparse_entries_[id]; }

  // Any column's bins in a block, which may be read a few bytes past the last row. `scratch` holds
  // them if the table does not.
  const uint8_t* bins(size_t block, ColumnId id, std::vector<uint8_t>& scratch) const {
    const bool is_held = !cache_ && !binning_.columns[id].is_sparse;
    return is_held ? bins_.data() + block * block_bytes_ + column_offsets_[id]
                   : fetch(block, id, scratch);
  }

  // Sets those of a column that is not scattered. Threads may set different ones at once.
  void put(size_t block, ColumnId id, const uint8_t* bins);

 private:
  struct Shape {
    size_t rows, block_rows;
  };

  BinTable(Shape shape, const Binning& binning, CacheOptions cache);

  // Where a block's column is written. While a table on disk is binned, every block takes the
  // first's place.
  uint8_t* column(size_t block, ColumnId id) {
    return bins_.data() + (cache_ ? 0 : block * block_bytes_) + column_offsets_[id];
  }
  size_t chunk_of(size_t block, ColumnId id) const { return block * binning_.columns.size() + id; }
  const uint8_t* fetch(size_t block, ColumnId id, std::vector<uint8_t>& scratch) const;
  void bin_dense(Context& context, const TableView& batch, Range rows, size_t first_row,
                 std::span<const ColumnId> ids);
  void select(std::span<const Selection> parts, ColumnId id);
  void select_sparse(Context& context, std::span<const Selection> parts);
  void bin_run(const TableView& batch, Range rows, size_t first_row, std::span<const ColumnId> ids);
  void bin_sparse(const TableView& batch, size_t first_row, std::span<const ColumnId> ids);

  const Binning& binning_;
  size_t rows_;
  size_t block_rows_;
  size_t block_bytes_ = 0;
  std::vector<size_t> column_offsets_;
  Buffer<uint8_t> bins_;
  std::vector<std::vector<SparseEntry>> sparse_entries_;
  CacheOptions options_;
  std::unique_ptr<BinCache> cache_;
};

inline BinId bin_at(const uint8_t* bins, size_t row, bool wide) {
  return wide ? reinterpret_cast<const BinId*>(bins)[row] : bins[row];
}

}  // namespace sapwood
