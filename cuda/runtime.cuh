// The CUDA runtime with every call checked: memory, copies and launches.
//
// All work goes on the calling thread's own stream. A download waits for that stream, and freeing
// memory waits for the whole device.
#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

#include "base/error.hpp"
#include "base/types.hpp"

namespace sapwood::cuda {

inline void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  static_cast<void>(cudaGetLastError());  // or it would be reported again
  throw std::runtime_error(
      text("CUDA failed while ", doing, ": ", cudaGetErrorString(status), "."));
}

inline int current_gpu() {
  int gpu = 0;
  check(cudaGetDevice(&gpu), "asking for the current GPU");
  return gpu;
}

inline size_t free_memory() {
  size_t free = 0, total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the free memory");
  return free;
}

inline void wait() { check(cudaStreamSynchronize(cudaStreamPerThread), "running a kernel"); }

template <class T>
class DeviceArray {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  DeviceArray() = default;
  explicit DeviceArray(size_t size) { resize(size); }
  explicit DeviceArray(std::span<const T> items) { assign(items); }

  size_t size() const { return size_; }
  T* data() const { return items_.get(); }  // null if nothing was ever held

  // Discards the contents. It reallocates only to grow, since that synchronises the whole device.
  void resize(size_t size) {
    if (size > capacity_) {
      const size_t wanted = capacity_ == 0 ? size : size + size / 2;
      items_.reset();
      size_ = capacity_ = 0;
      items_.reset(allocate(wanted * sizeof(T)));
      capacity_ = wanted;
    }
    size_ = size;
  }

  // Makes the array `size` items of zero bytes.
  T* zeroed(size_t size) {
    resize(size);
    if (size > 0) {
      check(cudaMemsetAsync(data(), 0, size * sizeof(T), cudaStreamPerThread), "clearing memory");
    }
    return data();
  }

  T* assign(std::span<const T> items) {
    resize(items.size());
    write(0, items);
    return data();
  }

  // The items may be changed as soon as this returns: CUDA stages pageable memory before it does.
  void write(size_t first, std::span<const T> items) {
    copy(data() + first, items.data(), items.size(), cudaMemcpyHostToDevice);
  }

  void read(Range some, std::vector<T>& items) const {
    items.resize(some.size());
    copy(items.data(), data() + some.begin, some.size(), cudaMemcpyDeviceToHost);
    wait();
  }

  void read(std::vector<T>& items) const { read({0, size_}, items); }

  std::vector<T> read() const {
    std::vector<T> items;
    read(items);
    return items;
  }

 private:
  static T* allocate(size_t bytes) {
    void* memory = nullptr;
    const cudaError_t status = cudaMalloc(&memory, bytes);
    if (status == cudaErrorMemoryAllocation) {
      static_cast<void>(cudaGetLastError());
      throw OutOfMemory(text("the GPU is out of memory: ", ceil_div(bytes, 1'000'000),
                             " MB more is needed, and ", free_memory() / 1'000'000,
                             " MB is free."));
    }
    check(status, "allocating memory");
    return static_cast<T*>(memory);
  }

  static void copy(T* to, const T* from, size_t count, cudaMemcpyKind kind) {
    if (count == 0) return;
    check(cudaMemcpyAsync(to, from, count * sizeof(T), kind, cudaStreamPerThread), "copying");
  }

  struct Release {
    // A destructor cannot throw. Any fault that this could report stays set for the next call.
    void operator()(T* items) const { static_cast<void>(cudaFree(items)); }
  };

  std::unique_ptr<T, Release> items_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

struct Grid {
  size_t blocks;
  unsigned threads;
  size_t shared_bytes = 0;
};

template <class... Parameters>
void launch(void (*kernel)(Parameters...), Grid grid,
            std::type_identity_t<Parameters>... arguments) {
  constexpr size_t kMaxBlocks = (size_t{1} << 31) - 1, kSharedWithoutAsking = 48 << 10;
  if (grid.blocks == 0) return;
  if (grid.blocks > kMaxBlocks) fail("the table is too large for device='cuda'.");
  if (grid.shared_bytes > kSharedWithoutAsking) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               static_cast<int>(grid.shared_bytes)),
          "reserving shared memory");
  }
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(grid.blocks));
  config.blockDim = dim3(grid.threads);
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = cudaStreamPerThread;
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

}  // namespace sapwood::cuda
