// The binned table, column-major within blocks of rows.
//
// A block is contiguous in memory, and is the unit of threading. A sparse column takes no space in
// it: the few rows outside its default bin are listed separately. A table on disk has no sparse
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

// The rows in a block: as many as possible, while leaving enough blocks to share among threads.
size_t block_rows_for(const Context& context, size_t rows);

// A row that is not in its column's default bin.
struct SparseEntry {
  RowId row;
  BinId bin;
};

// The entries whose rows are in `rows`. `all` is in row order.
inline std::span<const SparseEntry> within(std::span<const SparseEntry> all, Range rows) {
  return {std::ranges::lower_bound(all, rows.begin, {}, &SparseEntry::row),
          std::ranges::lower_bound(all, rows.end, {}, &SparseEntry::row)};
}

class BinTable {
 public:
  // A subset of a table's rows, ascending.
  struct Selection {
    const BinTable* table;
    std::span<const RowId> rows;
  };

  // `binning` must outlive the table. The first two constructors leave the bins for `put` to fill.
  // The second takes its row count, block size and cache options from `like`.
  BinTable(Context& context, size_t rows, const Binning& binning, CacheOptions cache = {});
  BinTable(const BinTable& like, const Binning& binning);
  BinTable(Context& context, TableSource& source, const Binning& binning, CacheOptions cache = {});

  // Concatenates selections from tables that share a binning. If the first table is on disk, so is
  // the result, unless it fits a quarter of the memory budget.
  BinTable(Context& context, std::span<const Selection> parts);

  const Binning& binning() const { return binning_; }
  bool on_disk() const { return cache_ != nullptr; }
  const CacheOptions& cache() const { return options_; }
  size_t rows() const { return rows_; }
  size_t blocks() const { return ceil_div(rows_, block_rows_); }
  size_t block_capacity() const { return block_rows_; }
  Range rows_of(size_t block) const { return run(block, block_rows_, rows_); }

  // The entries of a sparse column.
  const std::vector<SparseEntry>& sparse_entries(ColumnId id) const { return sparse_entries_[id]; }
  std::vector<SparseEntry>& sparse_entries(ColumnId id) { return sparse_entries_[id]; }

  // A column's bins in a block. It is safe to read a few bytes past the last row. The bins of a
  // sparse column, or of a table on disk, are expanded into `scratch`.
  const uint8_t* bins(size_t block, ColumnId id, std::vector<uint8_t>& scratch) const {
    const bool is_held = !cache_ && !binning_.columns[id].is_sparse;
    return is_held ? bins_.data() + block * block_bytes_ + column_offsets_[id]
                   : fetch(block, id, scratch);
  }

  // Stores a dense column's bins in a block. Threads may store different ones at once.
  void put(size_t block, ColumnId id, const uint8_t* bins);

  // Stores all the bins of a column that has none yet, whether it is dense or sparse.
  void put_column(ColumnId id, const uint8_t* bins);

  // Fills the first columns with these columns of a table that this one was made `like`.
  void copy_columns(const BinTable& from, std::span<const ColumnId> ids);

 private:
  struct Shape {
    size_t rows, block_rows;
  };

  BinTable(Shape shape, const Binning& binning, CacheOptions cache);

  // Where a block's column is written. A table on disk is binned through one block's buffer.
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
