// Block and warp primitives: passes over rows, shared memory, reductions and atomics.
#pragma once

#include "base/maths.hpp"
#include "runtime.cuh"

extern __shared__ __align__(16) unsigned char sapwood_shared_memory[];

namespace sapwood::cuda {

inline constexpr unsigned kWarp = 32;
inline constexpr unsigned kAllLanes = 0xffffffff;

__device__ inline unsigned lane() { return threadIdx.x % kWarp; }

// The block's shared memory, as many bytes as the launch asked for. It starts out as garbage.
template <class T>
__device__ T* shared() {
  return reinterpret_cast<T*>(sapwood_shared_memory);
}

// A launch over all rows. Each block takes one run of rows for one of `layers` columns or outputs.
// Consecutive blocks have the same rows, so a row-major table is fetched from memory once.
struct RowPass {
  static constexpr unsigned kThreads = 256;

  uint32_t rows;
  uint32_t layers;
  uint32_t run_rows;

  RowPass(size_t row_count, size_t layer_count = 1, uint32_t run = 16 * kThreads)
      : rows(static_cast<uint32_t>(row_count)),
        layers(static_cast<uint32_t>(layer_count)),
        run_rows(run) {}

  Grid grid(size_t shared_bytes = 0) const {
    return {ceil_div(rows, run_rows) * layers, kThreads, shared_bytes};
  }

  __device__ uint32_t layer() const { return blockIdx.x % layers; }
  __device__ RowId first() const { return blockIdx.x / layers * run_rows; }

  template <class Visit>
  __device__ void for_each(const Visit& visit) const {
    const RowId end = smaller(first() + run_rows, rows);
    for (RowId row = first() + threadIdx.x; row < end; row += kThreads) visit(row);
  }
};

// A warp shuffle of any type: each lane gets the value held by lane `source`.
template <class T>
__device__ T from_lane(const T& value, unsigned source) {
  static_assert(sizeof(T) % 4 == 0);
  struct Words {
    uint32_t at[sizeof(T) / 4];
  };
  auto words = bits_as<Words>(value);
  for (uint32_t& word : words.at) word = __shfl_sync(kAllLanes, word, static_cast<int>(source));
  return bits_as<T>(words);
}

// Every lane gets all the lanes' values combined. The order must not matter to `combine`.
template <class T, class Combine>
__device__ T warp_reduce(T value, const Combine& combine) {
  for (unsigned gap = kWarp / 2; gap > 0; gap /= 2) {
    value = combine(value, from_lane(value, lane() ^ gap));
  }
  return value;
}

template <class T>
__device__ T warp_sum(T value) {
  return warp_reduce(value, [](const T& a, const T& b) { return a + b; });
}

// The sum over this lane and those before it.
template <class T>
__device__ T warp_prefix_sum(T value) {
  for (unsigned gap = 1; gap < kWarp; gap *= 2) {
    const T earlier = from_lane(value, (lane() - gap) % kWarp);
    if (lane() >= gap) value = value + earlier;
  }
  return value;
}

// CUDA's 64-bit atomics take this type, which uint64_t need not be.
using Word = unsigned long long;

template <class Integer>
__device__ void atomic_add(Integer* total, std::type_identity_t<Integer> term) {
  static_assert(sizeof(Integer) == sizeof(Word));
  if (term != 0) atomicAdd(reinterpret_cast<Word*>(total), static_cast<Word>(term));
}

// Without this, an atomic through a loaded pointer waits to learn the pointer's address space.
__device__ inline void assume_global(const void* address) { __builtin_assume(__isGlobal(address)); }

// 64-bit totals in shared memory, which adds only 32 bits at a time in hardware. Whichever thread
// wraps a low half carries into the high one.
class SharedTotals {
 public:
  static constexpr size_t bytes_for(size_t count) { return count * sizeof(uint64_t); }

  // Every thread of the block must call this.
  __device__ explicit SharedTotals(uint32_t count) : low_(shared<uint32_t>()), high_(low_ + count) {
    for (uint32_t i = threadIdx.x; i < 2 * count; i += blockDim.x) low_[i] = 0;
    __syncthreads();
  }

  __device__ void add(uint32_t index, uint64_t term) const {
    const auto low = static_cast<uint32_t>(term);
    const bool carry = atomicAdd(low_ + index, low) > ~low;
    atomicAdd(high_ + index, static_cast<uint32_t>(term >> 32) + carry);
  }

  // Valid only after a barrier.
  __device__ uint64_t operator[](uint32_t index) const {
    return uint64_t{high_[index]} << 32 | low_[index];
  }

 private:
  uint32_t* low_;
  uint32_t* high_;
};

}  // namespace sapwood::cuda
