#include "data/bin_table.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/error.hpp"

namespace sapwood {
namespace {

constexpr size_t kRunRows = 256;
constexpr size_t kCacheLine = 64;

template <class Bin>
void bin_levels(const BinnedColumn& column, std::span<const double> values, uint8_t* out) {
  for (size_t i = 0; i < values.size(); ++i) {
    const LevelId level = level_of(values[i], column.bin_of_level.size());
    const auto bin = static_cast<Bin>(level == kNone ? kMissingBin : column.bin_of_level[level]);
    std::memcpy(out + i * sizeof bin, &bin, sizeof bin);
  }
}

template <size_t Bytes>
void spread(const uint8_t* column, size_t rows, uint8_t* panel, size_t stride) {
  for (size_t i = 0; i < rows; ++i) std::memcpy(panel + i * stride, column + i * Bytes, Bytes);
}

}  // namespace

size_t block_rows_for(size_t rows) {
  constexpr size_t kLeastBlockRows = 4096, kWantedBlocks = 16;
  const size_t wanted =
      std::bit_floor(std::clamp<size_t>(rows / kLeastBlockRows, 1, kWantedBlocks));
  const size_t blocks = std::max(wanted, ceil_div(rows, kMaxBlockRows));
  return round_up(std::max<size_t>(1, ceil_div(rows, blocks)), kRunRows);
}

BinTable::BinTable(Context& context, TableSource& source, const Binning& binning, Layout layout)
    : binning_(binning), rows_(source.rows()), block_rows_(block_rows_for(rows_)) {
  lay_out(layout);
  require_memory(static_cast<double>(blocks()) * static_cast<double>(block_bytes_),
                 text("binning ", rows_, " rows of ", binning.columns.size(), " columns"));
  bins_ = Buffer<uint8_t>(blocks() * block_bytes_);

  const Range features{0, binning.schema.features.size()};
  scan_checked(source, features, [&](const TableView& batch, size_t first_row) {
    // Runs are aligned to the table, not to the batch, so that none crosses a block's edge.
    const size_t lead = first_row % kRunRows;
    const size_t runs = ceil_div(lead + batch.rows, kRunRows);
    context.parallel_for(runs, batch.rows * binning.columns.size() * 4, [&](size_t index, size_t) {
      const Range aligned = run(index, kRunRows, lead + batch.rows);
      bin_run(batch, {std::max(aligned.begin, lead) - lead, aligned.end - lead}, first_row);
    });
  });
}

void BinTable::lay_out(Layout layout) {
  // The spare line lets kernels read past the end, and keeps columns out of each other's cache
  // sets.
  const auto place = [&](size_t row_bytes) {
    return std::exchange(block_bytes_, block_bytes_ + block_rows_ * row_bytes + kCacheLine);
  };
  for (const BinnedColumn& column : binning_.columns) {
    column_offsets_.push_back(place(column.wide() ? 2 : 1));
  }
  if (layout == Layout::kColumns) return;

  for (const bool wide : {false, true}) {
    const size_t bin_bytes = wide ? 2 : 1;
    std::vector<ColumnId> members;
    for (ColumnId id = 0; id < binning_.columns.size(); ++id) {
      if (binning_.columns[id].wide() == wide) members.push_back(id);
    }
    const size_t per_panel = kPanelBytes / bin_bytes;
    for (size_t index = 0; index < ceil_div(members.size(), per_panel); ++index) {
      const Range these = run(index, per_panel, members.size());
      const size_t stride = std::bit_ceil(these.size() * bin_bytes);  // no row straddles a line
      panels_.push_back({{members.data() + these.begin, members.data() + these.end},
                         wide,
                         stride,
                         place(stride)});
    }
  }
}

void BinTable::bin_run(const TableView& batch, Range rows, size_t first_row) {
  const size_t block = (first_row + rows.begin) / block_rows_;
  const size_t local = (first_row + rows.begin) % block_rows_;
  uint8_t* start = bins_.data() + block * block_bytes_;
  const auto bins_of = [&](ColumnId id) {
    return start + column_offsets_[id] + local * (binning_.columns[id].wide() ? 2 : 1);
  };

  double buffer[kRunRows];
  const std::span<const double> values(buffer, rows.size());
  for (ColumnId id = 0; id < binning_.columns.size(); ++id) {
    const BinnedColumn& column = binning_.columns[id];
    const double origin = binning_.schema.features[column.feature].origin;
    read_values(batch.columns[column.feature], rows, origin, buffer);
    if (!column.categorical) {
      column.search.rank(values, bins_of(id));
    } else {
      (column.wide() ? bin_levels<uint16_t> : bin_levels<uint8_t>)(column, values, bins_of(id));
    }
  }
  for (const Panel& panel : panels_) {
    uint8_t* cell = start + panel.offset + local * panel.stride;
    for (const ColumnId id : panel.columns) {
      (panel.wide ? spread<2> : spread<1>)(bins_of(id), rows.size(), cell, panel.stride);
      cell += panel.wide ? 2 : 1;
    }
  }
}

}  // namespace sapwood
