#include <algorithm>

#include "bins.cuh"
#include "block.cuh"
#include "table.cuh"

namespace sapwood::cuda {
namespace {

// How to bin one column. Its cuts, or its levels' bins, are a range of a shared array.
struct ColumnBinner {
  FeatureId feature;
  bool categorical;
  double origin;
  size_t first;
  uint32_t count;
  ColumnBins out;
};

__global__ void bin_columns(RowPass pass, const ColumnView* columns, const ColumnBinner* binners,
                            const double* cuts, const BinId* bin_of_level) {
  const ColumnBinner binner = binners[pass.layer()];
  const ColumnView column = columns[binner.feature];
  pass.for_each([&](RowId row) {
    const double value = value_at(column, row, binner.origin);
    uint32_t bin = kMissingBin;
    if (binner.categorical) {
      const LevelId level = level_of(value, binner.count);
      if (level != kNone) bin = bin_of_level[binner.first + level];
    } else {
      bin = bin_of_number(value, cuts + binner.first, binner.count);
    }
    binner.out.set(row, bin);
  });
}

// `from` holds each column's rows in turn, `column_bytes` apart.
__global__ void transpose_block(RowPass pass, const uint8_t* from, size_t column_bytes,
                                const ColumnBins* columns, RowId first) {
  const ColumnBins to = columns[pass.layer()];
  const uint8_t* own = from + pass.layer() * column_bytes;
  pass.for_each([&](RowId row) {
    to.set(first + row, to.wide ? reinterpret_cast<const BinId*>(own)[row] : own[row]);
  });
}

}  // namespace

size_t Bins::bytes_per_row(const Binning& binning) {
  const auto wide = size_t(std::ranges::count_if(binning.columns, &BinnedColumn::wide));
  return round_up(binning.columns.size() - wide, kGroupColumns) + wide * sizeof(BinId);
}

Bins::Bins(const Binning& binning, size_t rows) : binning_(binning), rows_(rows) {
  size_t bytes = 0, group = 0, narrow = 0;
  const auto take = [&](bool wide) {
    return std::exchange(bytes, bytes + round_up(rows * stride(wide), 128));
  };
  for (const BinnedColumn& column : binning.columns) {
    if (!column.wide() && narrow % kGroupColumns == 0) group = take(false);
    offsets_.push_back(column.wide() ? take(true) : group + narrow++ % kGroupColumns);
  }
  bins_.resize(bytes);
}

Bins::Bins(const BinTable& table, Device::BinReader read) : Bins(table.binning(), table.rows()) {
  std::vector<ColumnBins> columns;
  for (ColumnId id = 0; id < offsets_.size(); ++id) columns.push_back(column(id));
  const ColumnBins* staged = stage(columns);
  const size_t column_bytes = std::min(table.block_capacity(), rows_) * sizeof(BinId);
  DeviceArray<uint8_t> buffer(std::min<size_t>(columns.size(), kGroupColumns) * column_bytes);
  for (size_t block = 0; block < table.blocks(); ++block) {
    const Range rows = table.rows_of(block);
    for (size_t index = 0; index < ceil_div(columns.size(), kGroupColumns); ++index) {
      const Range ids = run(index, kGroupColumns, columns.size());
      for (auto id = static_cast<ColumnId>(ids.begin); id < ids.end; ++id) {
        buffer.write((id - ids.begin) * column_bytes,
                     {read(block, id), rows.size() * binning_.columns[id].bin_bytes()});
      }
      const RowPass pass(rows.size(), ids.size());
      launch(transpose_block, pass.grid(), pass, buffer.data(), column_bytes, staged + ids.begin,
             static_cast<RowId>(rows.begin));
    }
  }
  wait();
}

Bins::Bins(const TableView& table, const Binning& binning) : Bins(binning, table.rows) {
  std::vector<ColumnBinner> binners;
  std::vector<double> cuts;
  std::vector<BinId> bin_of_level;
  for (ColumnId id = 0; id < binning.columns.size(); ++id) {
    const BinnedColumn& own = binning.columns[id];
    binners.push_back({own.feature, own.categorical, binning.schema.features[own.feature].origin,
                       own.categorical ? bin_of_level.size() : cuts.size(),
                       static_cast<uint32_t>(own.cuts.size() + own.bin_of_level.size()),
                       column(id)});
    cuts.insert(cuts.end(), own.cuts.begin(), own.cuts.end());
    bin_of_level.insert(bin_of_level.end(), own.bin_of_level.begin(), own.bin_of_level.end());
  }
  const DeviceArray<ColumnView> views = upload_views(table);
  const DeviceArray<ColumnBinner> device_binners(binners);
  const DeviceArray<double> device_cuts(cuts);
  const DeviceArray<BinId> device_levels(bin_of_level);
  const RowPass pass(rows_, binners.size());
  launch(bin_columns, pass.grid(), pass, views.data(), device_binners.data(), device_cuts.data(),
         device_levels.data());
  wait();  // the caller may now free the table
}

}  // namespace sapwood::cuda
