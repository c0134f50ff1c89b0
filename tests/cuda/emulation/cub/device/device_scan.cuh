// Stands in for CUB's header of this name.
#pragma once

#include <cuda_runtime.h>

#include <numeric>

namespace cub {

struct DeviceScan {
  template <class T>
  static cudaError_t InclusiveSum(void* scratch, size_t& bytes, const T* in, T* out, size_t count,
                                  cudaStream_t stream) {
    if (!scratch) return bytes = 1, cudaSuccess;
    return emulation::enqueue(stream, [=] { std::partial_sum(in, in + count, out); });
  }
};

}  // namespace cub
