// The CUDA runtime with every call checked: memory, copies and launches.
//
// All work goes on the calling thread's own stream. A call to the driver costs several microseconds
// and a wait costs more, so the small arrays that kernels take or give are staged in pinned memory:
// a launch sends all of its arrays in one copy, and one wait serves any number of downloads.
#pragma once

#include <cuda_runtime.h>

#include <cstring>
#include <map>
#include <memory>
#include <ranges>
#include <span>
#include <stdexcept>
#include <vector>

#include "base/error.hpp"
#include "base/types.hpp"

namespace sapwood::cuda {

// Throws std::runtime_error unless `status` is success.
void check(cudaError_t status, const char* doing);

// These three are about the calling thread's current GPU.
int current_gpu();
size_t multiprocessors();
size_t free_memory();

// Throws OutOfMemory, with the size that `what` needs and the ways out.
[[noreturn]] void run_out_of_memory(const char* what, size_t bytes);

// Waits for all of this thread's work.
void wait();

namespace detail {

struct Release {
  size_t bytes = 0;
  int gpu = 0;

  void operator()(void* memory) const noexcept;
};
void* allocate(size_t bytes);

struct Staged {
  void* host;
  void* device;
};
Staged stage(size_t bytes);
void send_staged();
const void* download(const void* from, size_t bytes);

void clear(void* memory, size_t bytes);
void copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind);

}  // namespace detail

// While one exists, the memory that its thread frees on its GPU is kept for allocations of the same
// size. Each of the tuner's trials would otherwise ask the driver for the same arrays again.
struct MemoryCache {
  MemoryCache();
  MemoryCache(const MemoryCache&) = delete;
  ~MemoryCache();

  void clear() noexcept;

  const int gpu = current_gpu();
  MemoryCache* const outer;
  std::multimap<size_t, void*> by_size;
};

// A copy of a small array on the device, for the launches up to the next wait(). Null if empty.
template <std::ranges::contiguous_range Items>
auto* stage(const Items& items) {
  using T = std::ranges::range_value_t<Items>;
  static_assert(std::is_trivially_copyable_v<T>);
  const size_t bytes = std::ranges::size(items) * sizeof(T);
  if (bytes == 0) return static_cast<T*>(nullptr);
  const detail::Staged staged = detail::stage(bytes);
  std::memcpy(staged.host, std::ranges::data(items), bytes);
  return static_cast<T*>(staged.device);
}

// The same for `count` items of zero bytes, such as a kernel's totals.
template <class T>
T* stage_zeros(size_t count) {
  if (count == 0) return nullptr;
  const detail::Staged staged = detail::stage(count * sizeof(T));
  return std::memset(staged.host, 0, count * sizeof(T)), static_cast<T*>(staged.device);
}

// Starts to copy a small array from the device. The result can be read after the next wait(), and
// until the first download after that.
template <class T>
std::span<const T> download(const T* from, size_t count) {
  return {static_cast<const T*>(detail::download(from, count * sizeof(T))), count};
}

// Downloads a small array and waits for it.
template <class T>
std::vector<T> fetch(const T* from, size_t count) {
  const std::span<const T> items = download(from, count);
  wait();
  return {items.begin(), items.end()};
}

template <class T>
class DeviceArray {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  DeviceArray() = default;
  explicit DeviceArray(size_t size) { resize(size); }
  explicit DeviceArray(std::span<const T> items) { assign(items); }

  size_t size() const { return size_; }
  T* data() const { return items_.get(); }  // null if nothing was ever held

  // Discards the contents. It reallocates only to grow.
  void resize(size_t size) {
    if (size > capacity_) {
      const size_t wanted = capacity_ == 0 ? size : size + size / 2;
      items_.reset();
      size_ = capacity_ = 0;
      const detail::Release release{wanted * sizeof(T), current_gpu()};
      items_ = {static_cast<T*>(detail::allocate(release.bytes)), release};
      capacity_ = wanted;
    }
    size_ = size;
  }

  // Makes the array `size` items of zero bytes.
  T* zeroed(size_t size) {
    resize(size);
    detail::clear(data(), size * sizeof(T));
    return data();
  }

  T* assign(std::span<const T> items) {
    resize(items.size());
    write(0, items);
    return data();
  }

  void copy_from(const DeviceArray& other) {
    resize(other.size());
    detail::copy(data(), other.data(), size_ * sizeof(T), cudaMemcpyDeviceToDevice);
  }

  // The items may be changed as soon as this returns: CUDA stages pageable memory before it does.
  void write(size_t first, std::span<const T> items) {
    detail::copy(data() + first, items.data(), items.size_bytes(), cudaMemcpyHostToDevice);
  }

  // For large arrays. It waits.
  void read(Range some, std::vector<T>& items) const {
    items.resize(some.size());
    detail::copy(items.data(), data() + some.begin, some.size() * sizeof(T),
                 cudaMemcpyDeviceToHost);
    wait();
  }

  void read(std::vector<T>& items) const { read({0, size_}, items); }

  std::vector<T> read() const {
    std::vector<T> items;
    read(items);
    return items;
  }

 private:
  std::unique_ptr<T, detail::Release> items_;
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
  constexpr int kMaxSharedBytes = 64 << 10;  // all that an sm_75 block may have
  if (grid.blocks == 0) return;
  if (grid.blocks > kMaxBlocks) fail("the table is too large for device='cuda'.");
  if (grid.shared_bytes > kSharedWithoutAsking) {
    // The limit is the kernel's, not the launch's, so every thread must ask for the same one.
    check(
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kMaxSharedBytes),
        "reserving shared memory");
  }
  detail::send_staged();
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(grid.blocks));
  config.blockDim = dim3(grid.threads);
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = cudaStreamPerThread;
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

}  // namespace sapwood::cuda
