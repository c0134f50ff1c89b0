// The binned table on the GPU, column-major.
#pragma once

#include "kernels/partition.hpp"
#include "learn/device.hpp"
#include "runtime.cuh"

namespace sapwood::cuda {

class Bins final : public DeviceBins {
 public:
  // Copies bins that the host has made.
  Bins(const BinTable& table, Device::BinReader read);

  // Bins a table that is on the device.
  Bins(const TableView& table, const Binning& binning);

  const Binning& binning() const { return binning_; }
  size_t rows() const { return rows_; }
  uint8_t* column(ColumnId id) const { return bins_.data() + offsets_[id]; }

 private:
  Bins(const Binning& binning, size_t rows);

  const Binning& binning_;
  size_t rows_;
  std::vector<size_t> offsets_;
  DeviceArray<uint8_t> bins_;
};

// Splits as tests on the device's bins.
class Routes {
 public:
  // Uploads a Route for each split. A null split gets a Route with no column.
  const Route* assign(std::span<const Split* const> splits, const Bins& bins);

 private:
  DeviceArray<Route> routes_;
  DeviceArray<uint32_t> subsets_;
};

__device__ inline bool sends_left(const Route& route, RowId row) {
  const uint32_t bin =
      route.wide ? reinterpret_cast<const BinId*>(route.column)[row] : route.column[row];
  return route.against_missing ? route.subset_sends_left(bin) : route.cut_sends_left(bin);
}

}  // namespace sapwood::cuda
