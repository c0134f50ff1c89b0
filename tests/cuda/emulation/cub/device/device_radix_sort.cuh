// Stands in for CUB's header of this name.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <vector>

namespace cub {

template <class T>
struct DoubleBuffer {
  T *current, *alternate;

  DoubleBuffer(T* first, T* second) : current(first), alternate(second) {}
  T* Current() const { return current; }
};

struct DeviceRadixSort {
  // The result may be in either buffer, so here it is always in the other one.
  template <class Key, class Value>
  static cudaError_t SortPairs(void* scratch, size_t& bytes, DoubleBuffer<Key>& keys,
                               DoubleBuffer<Value>& values, size_t count, int, int,
                               cudaStream_t stream) {
    if (!scratch) return bytes = 1, cudaSuccess;
    std::swap(keys.current, keys.alternate), std::swap(values.current, values.alternate);
    return emulation::enqueue(stream, [=] {
      std::vector<std::pair<Key, Value>> pairs;
      for (size_t i = 0; i < count; ++i) pairs.emplace_back(keys.alternate[i], values.alternate[i]);
      std::ranges::stable_sort(pairs, {}, &std::pair<Key, Value>::first);
      for (size_t i = 0; i < count; ++i) std::tie(keys.current[i], values.current[i]) = pairs[i];
    });
  }
};

}  // namespace cub
