// Reading the caller's columns, in place in GPU memory.
#pragma once

#include "runtime.cuh"
#include "table/values.hpp"

namespace sapwood::cuda {

// Throws unless kernels on the current GPU may read from here.
inline void require_reachable(const void* address) {
  cudaPointerAttributes found{};
  check(cudaPointerGetAttributes(&found, address), "looking up an array");
  if (found.type == cudaMemoryTypeUnregistered) fail("an array is not in a GPU's memory.");
  if (found.type == cudaMemoryTypeDevice && found.device != current_gpu()) {
    fail("an array is on GPU ", found.device, ", but the work is on GPU ", current_gpu(), ".");
  }
}

inline void require_readable(const TableView& table) {
  for (const ColumnView& column : table.columns) {
    const size_t size = with_type(column.type, [](auto type) { return sizeof type; });
    const auto misaligned = reinterpret_cast<uintptr_t>(column.values.data) % size |
                            static_cast<size_t>(column.values.stride) % size;
    if (!table.on_device || column.sparse || column.missing.data || misaligned ||
        column.type == ValueType::kTicks) {
      fail("a table on a GPU must be a dense, aligned array of numbers.");
    }
    if (table.rows > 0) require_reachable(column.values.data);
  }
}

inline DeviceArray<ColumnView> upload_views(const TableView& table) {
  require_readable(table);
  return DeviceArray<ColumnView>(table.columns.to_vector());
}

template <class T>
__device__ T stored_at(const ColumnView& column, RowId row) {
  return *reinterpret_cast<const T*>(column.values.data + row * column.values.stride);
}

// As read_values.
__device__ inline double value_at(const ColumnView& column, RowId row, double origin) {
  return with_type(column.type, [&](auto type) {
    using T = decltype(type);
    const T value = stored_at<T>(column, row);
    if constexpr (kIsWideInteger<T>) {
      if (needs_exact_difference<T>(column, origin)) {
        return exact_difference(value, static_cast<Int128>(origin));
      }
    }
    return static_cast<double>(value) - origin;
  });
}

// As CutSearch::rank.
__device__ inline uint32_t bin_of_number(double value, const double* cuts, uint32_t count) {
  uint32_t low = 0;
  for (uint32_t high = count; low < high;) {
    const uint32_t middle = (low + high) / 2;
    cuts[middle] < value ? low = middle + 1 : high = middle;
  }
  return value == value ? 1 + low : 0;
}

struct Key {
  uint64_t key;
  bool present;
};

// As read_keys.
__device__ inline Key key_at(const ColumnView& column, RowId row) {
  return with_type(column.type, [&](auto type) {
    const auto value = stored_at<decltype(type)>(column, row);
    return Key{key_of(value), value == value};
  });
}

}  // namespace sapwood::cuda
