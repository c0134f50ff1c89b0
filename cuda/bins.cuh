// The binned table on the GPU.
//
// One-byte bins are row-major, in feature groups of 32 columns, so that a row of a group is one
// sector of memory. A group's padding may hold anything. A column of two-byte bins is stored alone.
#pragma once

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
  static constexpr uint32_t kGroupColumns = 32;

  SAPWOOD_INLINE static uint32_t stride(bool wide) { return wide ? sizeof(BinId) : kGroupColumns; }
  static size_t bytes_per_row(const Binning& binning);

  // Leaves the bins for the caller to set. `binning` must outlive them.
  Bins(const Binning& binning, size_t rows);

  // Copies bins that the host has made.
  Bins(const BinTable& table, Device::BinReader read);

  // Bins a table that is on the device.
  Bins(const TableView& table, const Binning& binning);

  const Binning& binning() const { return binning_; }
  size_t rows() const { return rows_; }
  ColumnBins column(ColumnId id) const {
    const bool wide = binning_.columns[id].wide();
    return {bins_.data() + offsets_[id], stride(wide), wide};
  }
  size_t place_in_group(ColumnId id) const { return offsets_[id] % kGroupColumns; }

 private:
  const Binning& binning_;
  size_t rows_;
  std::vector<size_t> offsets_;
  DeviceArray<uint8_t> bins_;
};

}  // namespace sapwood::cuda
