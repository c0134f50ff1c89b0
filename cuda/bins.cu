#include "bins.cuh"
#include "block.cuh"
#include "table.cuh"

namespace sapwood::cuda {
namespace {

// How to bin one column. Its cuts, or its levels' bins, are a range of a shared array.
struct ColumnBinner {
  FeatureId feature;
  bool categorical;
  bool wide;
  double origin;
  size_t first;
  uint32_t count;
  uint8_t* out;
};

__device__ uint32_t cuts_below(double value, const double* cuts, uint32_t count) {
  uint32_t low = 0;
  for (uint32_t high = count; low < high;) {
    const uint32_t middle = (low + high) / 2;
    cuts[middle] < value ? low = middle + 1 : high = middle;
  }
  return low;
}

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
    } else if (value == value) {
      bin = 1 + cuts_below(value, cuts + binner.first, binner.count);
    }
    if (binner.wide) {
      reinterpret_cast<BinId*>(binner.out)[row] = static_cast<BinId>(bin);
    } else {
      binner.out[row] = static_cast<uint8_t>(bin);
    }
  });
}

}  // namespace

Bins::Bins(const Binning& binning, size_t rows) : binning_(binning), rows_(rows) {
  size_t bytes = 0;
  for (const BinnedColumn& column : binning.columns) {
    offsets_.push_back(bytes);
    bytes += round_up(rows * column.bin_bytes(), 128);
  }
  bins_.resize(bytes);
}

Bins::Bins(const BinTable& table, Device::BinReader read) : Bins(table.binning(), table.rows()) {
  for (size_t block = 0; block < table.blocks(); ++block) {
    const Range rows = table.rows_of(block);
    for (ColumnId id = 0; id < offsets_.size(); ++id) {
      const size_t size = binning_.columns[id].bin_bytes();
      bins_.write(offsets_[id] + rows.begin * size, {read(block, id), rows.size() * size});
    }
  }
}

Bins::Bins(const TableView& table, const Binning& binning) : Bins(binning, table.rows) {
  std::vector<ColumnBinner> binners;
  std::vector<double> cuts;
  std::vector<BinId> bin_of_level;
  for (ColumnId id = 0; id < binning.columns.size(); ++id) {
    const BinnedColumn& own = binning.columns[id];
    binners.push_back(
        {own.feature, own.categorical, own.wide(), binning.schema.features[own.feature].origin,
         own.categorical ? bin_of_level.size() : cuts.size(),
         static_cast<uint32_t>(own.cuts.size() + own.bin_of_level.size()), column(id).first});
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

const Route* Routes::assign(std::span<const Split* const> splits, const Bins& bins) {
  std::vector<uint32_t> words;
  for (const Split* split : splits) {
    if (!split) continue;
    const auto own = split->against_missing().words();
    words.insert(words.end(), own.begin(), own.end());
  }
  const uint32_t* subset = subsets_.assign(words);

  std::vector<Route> routes(splits.size());
  for (size_t i = 0; i < splits.size(); ++i) {
    if (!splits[i]) continue;
    const Split& split = *splits[i];
    const BinnedColumn& column = bins.binning().columns[split.column];
    routes[i] = {bins.column(split.column).first, column.wide(), split.missing_left,
                 split.last_left, column.categorical ? subset : nullptr};
    subset += split.against_missing().words().size();
  }
  return routes_.assign(routes);
}

}  // namespace sapwood::cuda
