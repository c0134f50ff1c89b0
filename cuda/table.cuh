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

// How many of the ascending items are below the value. The steps do not depend on the value, so a
// warp takes them together.
template <class T>
__device__ uint32_t count_below(const T* items, uint32_t count, T value) {
  if (count == 0) return 0;
  uint32_t first = 0;
  for (; count > 1; count -= count / 2)
    first += items[first + count / 2 - 1] < value ? count / 2 : 0;
  return first + (items[first] < value);
}

// As CutSearch::rank.
__device__ inline uint32_t bin_of_number(double value, const double* cuts, uint32_t count) {
  return value == value ? 1 + count_below(cuts, count, value) : 0;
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
