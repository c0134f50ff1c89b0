// The binned table on the GPU, column-major.
#pragma once

#include "kernels/partition.hpp"
#include "learn/device.hpp"
#include "runtime.cuh"

namespace sapwood::cuda {

// One column's bins, wherever the table keeps them.
struct ColumnBins {
  uint8_t* first = nullptr;
  uint32_t stride = 0;  // in bytes, from one row to the next
  bool wide = false;    // two bytes a bin

  __device__ uint32_t operator[](RowId row) const {
    const uint8_t* bin = first + size_t{row} * stride;
    return wide ? *reinterpret_cast<const BinId*>(bin) : *bin;
  }
  __device__ void set(RowId row, uint32_t value) const {
    uint8_t* bin = first + size_t{row} * stride;
    if (wide) {
      *reinterpret_cast<BinId*>(bin) = static_cast<BinId>(value);
    } else {
      *bin = static_cast<uint8_t>(value);
    }
  }
};

class Bins final : public DeviceBins {
 public:
  // Leaves the bins for the caller to set. `binning` must outlive them.
  Bins(const Binning& binning, size_t rows);

  // Copies bins that the host has made.
  Bins(const BinTable& table, Device::BinReader read);

  // Bins a table that is on the device.
  Bins(const TableView& table, const Binning& binning);

  const Binning& binning() const { return binning_; }
  size_t rows() const { return rows_; }
  ColumnBins column(ColumnId id) const {
    const BinnedColumn& own = binning_.columns[id];
    return {bins_.data() + offsets_[id], static_cast<uint32_t>(own.bin_bytes()), own.wide()};
  }

 private:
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
