#include "data/bin_table.hpp"

#include <bit>
#include <cstring>

#include "base/error.hpp"

namespace sapwood {
namespace {

constexpr size_t kRunRows = 256;
constexpr size_t kCacheLine = 64;
constexpr size_t kSparseAtOnce = 16;  // neighbours in a row-major table share cache lines

template <class Bin>
void bin_values(const BinnedColumn& column, std::span<const double> values, Bin* out) {
  if (!column.categorical) return column.search.rank(values, out);
  for (size_t i = 0; i < values.size(); ++i) {
    const LevelId level = level_of(values[i], column.bin_of_level.size());
    out[i] = static_cast<Bin>(level == kNone ? kMissingBin : column.bin_of_level[level]);
  }
}

size_t row_bytes_of(const Binning& binning) {
  size_t bytes = 0;
  for (const BinnedColumn& column : binning.columns) bytes += column.bin_bytes();
  return bytes;
}

// For a table on disk, a quarter of the budget must hold two blocks, to allow for the columns that
// target statistics add. It must also hold one feature group's columns for each thread.
size_t block_rows_within(const Context& context, size_t rows, const Binning& binning,
                         const CacheOptions& cache) {
  const size_t wanted = block_rows_for(context, rows);
  if (cache.folders.empty()) return wanted;
  const size_t row_bytes = std::max(2 * row_bytes_of(binning), 64 * (context.threads() + 1));
  if (cache.quarter() < kRunRows * row_bytes) {
    fail("memory_limit is too small for ", binning.columns.size(), " columns on ",
         context.threads(), " threads. It must be at least ",
         ceil_div(4 * kRunRows * row_bytes, 1'000'000), " MB.");
  }
  return std::min(wanted, cache.quarter() / row_bytes / kRunRows * kRunRows);
}

size_t count_rows(std::span<const BinTable::Selection> parts) {
  size_t rows = 0;
  for (const auto& part : parts) rows += part.rows.size();
  return rows;
}

CacheOptions cache_for(std::span<const BinTable::Selection> parts) {
  const BinTable& first = *parts[0].table;
  const bool fits = count_rows(parts) * row_bytes_of(first.binning()) <= first.cache().quarter();
  return fits ? CacheOptions{} : first.cache();
}

}  // namespace

size_t block_rows_for(const Context& context, size_t rows) {
  constexpr size_t kMinBlockRows = 4096;
  const size_t most_wanted = std::max<size_t>(16, 2 * std::bit_ceil(context.threads()));
  if (const size_t given = context.shortcuts().block_rows) {
    return std::min(round_up(given, kRunRows), kMaxBlockRows);
  }
  const size_t wanted = std::bit_floor(std::clamp<size_t>(rows / kMinBlockRows, 1, most_wanted));
  const size_t blocks = std::max(wanted, ceil_div(rows, kMaxBlockRows));
  return round_up(std::max<size_t>(1, ceil_div(rows, blocks)), kRunRows);
}

BinTable::BinTable(Context& context, size_t rows, const Binning& binning, CacheOptions cache)
    : BinTable(Shape{rows, block_rows_within(context, rows, binning, cache)}, binning, cache) {}

BinTable::BinTable(const BinTable& like, const Binning& binning)
    : BinTable(Shape{like.rows_, like.block_rows_}, binning, like.options_) {}

BinTable::BinTable(Shape shape, const Binning& binning, CacheOptions cache)
    : binning_(binning),
      rows_(shape.rows),
      block_rows_(shape.block_rows),
      sparse_entries_(binning.columns.size()),
      options_(std::move(cache)) {
  // The extra cache line lets kernels read past the end, and puts columns in different cache sets.
  for (const BinnedColumn& column : binning.columns) {
    column_offsets_.push_back(block_bytes_);
    if (!column.is_sparse) block_bytes_ += block_rows_ * column.bin_bytes() + kCacheLine;
  }
  if (!options_.folders.empty()) {
    cache_ = std::make_unique<BinCache>(options_, blocks() * binning.columns.size());
    return;
  }
  require_memory(static_cast<double>(blocks()) * static_cast<double>(block_bytes_),
                 text("binning ", rows_, " rows of ", binning.columns.size(), " columns"));
  bins_ = Buffer<uint8_t>(blocks() * block_bytes_);
}

BinTable::BinTable(Context& context, TableSource& source, const Binning& binning,
                   CacheOptions cache)
    : BinTable(context, source.rows(), binning, std::move(cache)) {
  if (cache_) bins_ = Buffer<uint8_t>(block_bytes_);
  std::vector<ColumnId> dense, sparse;
  for (ColumnId id = 0; id < binning.columns.size(); ++id) {
    (binning.columns[id].is_sparse ? sparse : dense).push_back(id);
  }
  const Range features{0, binning.schema.features.size()};
  scan_checked(source, features, [&](const TableView& batch, size_t first_row) {
    for (Range rows; rows.end < batch.rows;) {
      const size_t block = (first_row + rows.end) / block_rows_,
                   end = rows_of(block).end - first_row;
      rows = {rows.end, cache_ ? std::min(end, batch.rows) : batch.rows};
      bin_dense(context, batch, rows, first_row, dense);
      if (!cache_ || rows.end < end) continue;
      context.parallel_for(dense.size(), block_bytes_, [&](size_t i, size_t) {
        put(block, dense[i], column(block, dense[i]));
      });
    }
    context.for_each_run(sparse.size(), kSparseAtOnce, batch.rows, [&](Range some, size_t) {
      bin_sparse(batch, first_row, std::span(sparse).subspan(some.begin, some.size()));
    });
  });
  if (cache_) bins_ = {};
}

BinTable::BinTable(Context& context, std::span<const Selection> parts)
    : BinTable(context, count_rows(parts), parts[0].table->binning(), cache_for(parts)) {
  context.parallel_for(sparse_entries_.size(), sparse_entries_.size() * rows_,
                       [&](size_t id, size_t) {
                         if (!binning_.columns[id].is_sparse)
                           select(parts, static_cast<ColumnId>(id));
                       });
  if (std::ranges::any_of(binning_.columns, &BinnedColumn::is_sparse))
    select_sparse(context, parts);
}

void BinTable::select(std::span<const Selection> parts, ColumnId id) {
  const size_t bytes = binning_.columns[id].bin_bytes();
  std::vector<uint8_t> scratch, out(block_rows_ * bytes);
  size_t block = 0, filled = 0;
  for (const auto [whole, rows] : parts) {
    Range held;
    const uint8_t* from = nullptr;
    for (const RowId row : rows) {
      if (row >= held.end) {
        held = whole->rows_of(row / whole->block_rows_);
        from = whole->bins(row / whole->block_rows_, id, scratch);
      }
      out[filled * bytes] = from[(row - held.begin) * bytes];
      out[filled * bytes + bytes - 1] = from[(row - held.begin) * bytes + bytes - 1];
      if (++filled == block_rows_) put(block++, id, out.data()), filled = 0;
    }
  }
  if (filled > 0) put(block, id, out.data());
}

void BinTable::select_sparse(Context& context, std::span<const Selection> parts) {
  RowId next = 0;
  for (const Selection& part : parts) {
    std::vector<RowId> places(part.table->rows(), kNone);
    for (const RowId row : part.rows) places[row] = next++;
    context.parallel_for(sparse_entries_.size(), sparse_entries_.size() * rows_,
                         [&](size_t id, size_t) {
                           for (const auto [row, bin] : part.table->sparse_entries_[id]) {
                             if (places[row] != kNone)
                               sparse_entries_[id].push_back({places[row], bin});
                           }
                         });
  }
}

void BinTable::put(size_t block, ColumnId id, const uint8_t* bins) {
  const BinnedColumn& own = binning_.columns[id];
  const size_t rows = rows_of(block).size();
  if (cache_) return cache_->write(chunk_of(block, id), bins, rows, own.wide());
  std::memcpy(column(block, id), bins, rows * own.bin_bytes());
}

void BinTable::put_column(ColumnId id, const uint8_t* bins) {
  const BinnedColumn& own = binning_.columns[id];
  if (!own.is_sparse) {
    for (size_t block = 0; block < blocks(); ++block)
      put(block, id, bins + rows_of(block).begin * own.bin_bytes());
    return;
  }
  for (RowId row = 0; row < rows_; ++row) {
    if (const BinId bin = bin_at(bins, row, own.wide()); bin != own.default_bin)
      sparse_entries_[id].push_back({row, bin});
  }
}

void BinTable::copy_columns(const BinTable& from, std::span<const ColumnId> ids) {
  std::vector<uint8_t> scratch;
  for (ColumnId id = 0; id < ids.size(); ++id) {
    sparse_entries_[id] = from.sparse_entries_[ids[id]];
    for (size_t block = 0; block < blocks() && !binning_.columns[id].is_sparse; ++block)
      put(block, id, from.bins(block, ids[id], scratch));
  }
}

const uint8_t* BinTable::fetch(size_t block, ColumnId id, std::vector<uint8_t>& scratch) const {
  const BinnedColumn& own = binning_.columns[id];
  const Range rows = rows_of(block);
  scratch.resize(rows.size() * own.bin_bytes() + kCacheLine);
  const auto fill = [&]<class Bin>(Bin* out) {
    std::fill_n(out, rows.size(), static_cast<Bin>(own.default_bin));
    for (const auto [row, bin] : within(sparse_entries_[id], rows))
      out[row - rows.begin] = Bin(bin);
  };
  if (cache_) {
    cache_->read(chunk_of(block, id), scratch.data(), rows.size(), own.wide());
  } else {
    own.wide() ? fill(reinterpret_cast<BinId*>(scratch.data())) : fill(scratch.data());
  }
  return scratch.data();
}

// Runs are aligned to the table, not to the batch, so that none crosses a block's edge.
void BinTable::bin_dense(Context& context, const TableView& batch, Range rows, size_t first_row,
                         std::span<const ColumnId> ids) {
  const size_t lead = (first_row + rows.begin) % kRunRows;
  context.for_each_run(lead + rows.size(), kRunRows, ids.size() * 4, [&](Range aligned, size_t) {
    bin_run(batch,
            {rows.begin + std::max(aligned.begin, lead) - lead, rows.begin + aligned.end - lead},
            first_row, ids);
  });
}

void BinTable::bin_run(const TableView& batch, Range rows, size_t first_row,
                       std::span<const ColumnId> ids) {
  const size_t block = (first_row + rows.begin) / block_rows_;
  const size_t local = (first_row + rows.begin) % block_rows_;
  double buffer[kRunRows];
  const std::span<const double> values(buffer, rows.size());
  for (const ColumnId id : ids) {
    const BinnedColumn& own = binning_.columns[id];
    read_values(batch.columns[own.feature], rows, binning_.schema.features[own.feature].origin,
                buffer);
    own.wide() ? bin_values(own, values, reinterpret_cast<BinId*>(column(block, id)) + local)
               : bin_values(own, values, column(block, id) + local);
  }
}

// Where the input column is sparse and 0 is in the default bin, only its stored values are read.
void BinTable::bin_sparse(const TableView& batch, size_t first_row, std::span<const ColumnId> ids) {
  const auto add = [&](ColumnId id, const ColumnView& view, Range some, const auto& row_of) {
    const BinnedColumn& own = binning_.columns[id];
    double values[kRunRows];
    read_values(view, some, binning_.schema.features[own.feature].origin, values);
    const bool has_values = own.default_bin != kMissingBin;
    const double low = own.default_bin > 1 ? own.threshold(BinId(own.default_bin - 1)) : -kInfinity;
    const double high = has_values ? own.threshold(BinId(own.default_bin)) : 0;
    for (size_t i = 0; i < some.size(); ++i) {
      if (has_values ? low < values[i] && values[i] <= high : values[i] != values[i]) continue;
      const BinId bin = own.bin_of(values[i]);
      if (bin != own.default_bin)
        sparse_entries_[id].push_back({RowId(first_row + row_of(some.begin + i)), bin});
    }
  };
  std::vector<ColumnId> read_whole;
  for (const ColumnId id : ids) {
    const BinnedColumn& own = binning_.columns[id];
    const ColumnView& view = batch.columns[own.feature];
    if (!view.sparse ||
        own.bin_of(-binning_.schema.features[own.feature].origin) != own.default_bin) {
      read_whole.push_back(id);
      continue;
    }
    check_stored_rows(view, batch.rows);
    if (first_row == 0) sparse_entries_[id].reserve(view.stored);
    for (size_t index = 0; index < ceil_div(view.stored, kRunRows); ++index) {
      add(id, view.stored_values(), run(index, kRunRows, view.stored),
          [&](size_t i) { return view.stored_row(i); });
    }
  }
  for (size_t index = 0; !read_whole.empty() && index < ceil_div(batch.rows, kRunRows); ++index) {
    for (const ColumnId id : read_whole) {
      add(id, batch.columns[binning_.columns[id].feature], run(index, kRunRows, batch.rows),
          std::identity());
    }
  }
}

}  // namespace sapwood
