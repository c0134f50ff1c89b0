#include "data/bin_table.hpp"

#include <bit>
#include <cstring>

#include "base/error.hpp"

namespace sapwood {
namespace {

constexpr size_t kRunRows = 256;
constexpr size_t kCacheLine = 64;
constexpr size_t kScatteredAtOnce = 16;  // neighbours in a row-major table share cache lines

template <class Bin>
void bin_values(const BinnedColumn& column, std::span<const double> values, Bin* out) {
  if (!column.categorical) return column.search.rank(values, out);
  for (size_t i = 0; i < values.size(); ++i) {
    const LevelId level = level_of(values[i], column.bin_of_level.size());
    out[i] = static_cast<Bin>(level == kNone ? kMissingBin : column.bin_of_level[level]);
  }
}

}  // namespace

size_t block_rows_for(const Context& context, size_t rows) {
  constexpr size_t kLeastBlockRows = 4096, kWantedBlocks = 16;
  if (const size_t given = context.shortcuts().block_rows) {
    return std::min(round_up(given, kRunRows), kMaxBlockRows);
  }
  const size_t wanted =
      std::bit_floor(std::clamp<size_t>(rows / kLeastBlockRows, 1, kWantedBlocks));
  const size_t blocks = std::max(wanted, ceil_div(rows, kMaxBlockRows));
  return round_up(std::max<size_t>(1, ceil_div(rows, blocks)), kRunRows);
}

BinTable::BinTable(Context& context, size_t rows, const Binning& binning)
    : binning_(binning),
      rows_(rows),
      block_rows_(block_rows_for(context, rows)),
      unusual_(binning.columns.size()) {
  // The spare line lets kernels read past the end, and keeps columns out of each other's cache
  // sets.
  for (const BinnedColumn& column : binning.columns) {
    column_offsets_.push_back(block_bytes_);
    if (!column.scattered) block_bytes_ += block_rows_ * column.bin_bytes() + kCacheLine;
  }
  require_memory(static_cast<double>(blocks()) * static_cast<double>(block_bytes_),
                 text("binning ", rows_, " rows of ", binning.columns.size(), " columns"));
  bins_ = Buffer<uint8_t>(blocks() * block_bytes_);
}

BinTable::BinTable(Context& context, TableSource& source, const Binning& binning)
    : BinTable(context, source.rows(), binning) {
  std::vector<ColumnId> dense, scattered;
  for (ColumnId id = 0; id < binning.columns.size(); ++id) {
    (binning.columns[id].scattered ? scattered : dense).push_back(id);
  }
  const Range features{0, binning.schema.features.size()};
  scan_checked(source, features, [&](const TableView& batch, size_t first_row) {
    // Runs are aligned to the table, not to the batch, so that none crosses a block's edge.
    const size_t lead = first_row % kRunRows;
    context.for_each_run(lead + batch.rows, kRunRows, dense.size() * 4, [&](Range aligned, size_t) {
      bin_run(batch, {std::max(aligned.begin, lead) - lead, aligned.end - lead}, first_row, dense);
    });
    context.for_each_run(scattered.size(), kScatteredAtOnce, batch.rows, [&](Range some, size_t) {
      bin_scattered(batch, first_row, std::span(scattered).subspan(some.begin, some.size()));
    });
  });
}

BinTable::BinTable(Context& context, const BinTable& whole, std::span<const RowId> rows)
    : BinTable(context, rows.size(), whole.binning()) {
  std::vector<RowId> places(whole.rows(), kNone);
  for (RowId place = 0; place < rows.size(); ++place) places[rows[place]] = place;
  context.parallel_for(unusual_.size(), unusual_.size() * rows_, [&](size_t index, size_t) {
    const auto id = static_cast<ColumnId>(index);
    for (const auto [row, bin] : whole.unusual(id)) {
      if (places[row] != kNone) unusual_[id].push_back({places[row], bin});
    }
    if (binning_.columns[id].scattered) return;
    const size_t bytes = binning_.columns[id].bin_bytes();
    const auto own_rows = static_cast<RowId>(block_rows_), whole_rows = RowId(whole.block_rows_);
    for (RowId place = 0; place < rows.size(); ++place) {
      const uint8_t* from =
          whole.column(rows[place] / whole_rows, id) + rows[place] % whole_rows * bytes;
      uint8_t* to = column(place / own_rows, id) + place % own_rows * bytes;
      to[0] = from[0], to[bytes - 1] = from[bytes - 1];
    }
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

// A sparse column whose zeros are usual is read only where it is stored.
void BinTable::bin_scattered(const TableView& batch, size_t first_row,
                             std::span<const ColumnId> ids) {
  const auto add = [&](ColumnId id, const ColumnView& view, Range some, const auto& row_of) {
    const BinnedColumn& own = binning_.columns[id];
    double values[kRunRows];
    read_values(view, some, binning_.schema.features[own.feature].origin, values);
    const bool has_values = own.usual != kMissingBin;
    const double low = own.usual > 1 ? own.threshold(BinId(own.usual - 1)) : -kInfinity;
    const double high = has_values ? own.threshold(BinId(own.usual)) : 0;
    for (size_t i = 0; i < some.size(); ++i) {
      if (has_values ? low < values[i] && values[i] <= high : values[i] != values[i]) continue;
      const BinId bin = own.bin_of(values[i]);
      if (bin != own.usual)
        unusual_[id].push_back({RowId(first_row + row_of(some.begin + i)), bin});
    }
  };
  std::vector<ColumnId> read_whole;
  for (const ColumnId id : ids) {
    const BinnedColumn& own = binning_.columns[id];
    const ColumnView& view = batch.columns[own.feature];
    if (!view.sparse || own.bin_of(-binning_.schema.features[own.feature].origin) != own.usual) {
      read_whole.push_back(id);
      continue;
    }
    check_stored_rows(view, batch.rows);
    if (first_row == 0) unusual_[id].reserve(view.stored);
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
