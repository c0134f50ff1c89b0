// Stands in for CUDA's header of this name, so that the C++ compiler can build cuda/ unchanged and
// the tests can run it with no GPU. It declares only what cuda/ uses.
//
// It is stricter than a GPU where that finds faults: memory starts as garbage, a barrier that some
// threads miss is an error, and threads and blocks run in changing orders. It shows nothing about
// speed, and nothing about races between blocks, which run one at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>

#define __global__
#define __device__
#define __shared__ thread_local
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...)
#define __builtin_assume(fact) static_cast<void>(fact)
#define CUDART_VERSION 13000

struct dim3 {
  unsigned x;
  dim3(unsigned count = 1) : x(count) {}
};

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

extern thread_local dim3 threadIdx, blockIdx, blockDim, gridDim;

void __syncthreads();
unsigned __shfl_sync(unsigned lanes, unsigned value, int source);
unsigned __ballot_sync(unsigned lanes, int vote);
inline bool __isGlobal(const void*) { return true; }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline void __syncwarp() { __ballot_sync(0xffffffff, 0); }

template <class T>
T __ldg(const T* address) {
  return *address;
}

// Each of the selector's four low nibbles picks one of the eight bytes of `low` and `high`.
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  unsigned picked = 0;
  for (unsigned k = 0; k < 4; ++k)
    picked |= unsigned(bytes >> 8 * (selector >> 4 * k & 7) & 0xff) << 8 * k;
  return picked;
}

namespace emulation {

template <class T>
T replace(T* at, T value) {
  return std::exchange(*at, value);
}

}  // namespace emulation

// A thread gives way only at a barrier, so any update is atomic.
#define SAPWOOD_EMULATE_ATOMICS(T)                                                     \
  inline T atomicAdd(T* at, T x) { return emulation::replace(at, *at + x); }           \
  inline T atomicOr(T* at, T x) { return emulation::replace(at, *at | x); }            \
  inline T atomicMin(T* at, T x) { return emulation::replace(at, x < *at ? x : *at); } \
  inline T atomicMax(T* at, T x) { return emulation::replace(at, x > *at ? x : *at); } \
  inline T atomicCAS(T* at, T old, T x) { return emulation::replace(at, *at == old ? x : *at); }
SAPWOOD_EMULATE_ATOMICS(unsigned)
SAPWOOD_EMULATE_ATOMICS(unsigned long long)
inline double atomicAdd(double* at, double x) { return emulation::replace(at, *at + x); }

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorMemoryAllocation,
  cudaErrorInvalidConfiguration,
  cudaErrorInsufficientDriver,
  cudaErrorNoDevice,
  cudaErrorLaunchFailure,
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice };
enum cudaMemoryType { cudaMemoryTypeUnregistered, cudaMemoryTypeDevice };
enum cudaDeviceAttr {
  cudaDevAttrComputeCapabilityMajor,
  cudaDevAttrComputeCapabilityMinor,
  cudaDevAttrMultiProcessorCount,
};
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };
enum cudaStream_t { cudaStreamLegacy, cudaStreamPerThread };

struct cudaPointerAttributes {
  cudaMemoryType type;
  int device;
};

struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};

cudaError_t cudaGetLastError();
const char* cudaGetErrorString(cudaError_t status);
cudaError_t cudaDriverGetVersion(int* version);
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* found, const void* address);
cudaError_t cudaMemGetInfo(size_t* free, size_t* total);
cudaError_t cudaMalloc(void** memory, size_t bytes);
cudaError_t cudaFree(void* memory);
cudaError_t cudaMallocHost(void** memory, size_t bytes);
cudaError_t cudaFreeHost(void* memory);
cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);

namespace emulation {

using Kernel = void (*)();

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);
cudaError_t allow_shared_bytes(Kernel kernel, size_t bytes);
cudaError_t launch(const cudaLaunchConfig_t& config, Kernel kernel, std::function<void()> thread);

}  // namespace emulation

template <class... Parameters>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Parameters...), cudaFuncAttribute, int bytes) {
  return emulation::allow_shared_bytes(reinterpret_cast<emulation::Kernel>(kernel),
                                       static_cast<size_t>(bytes));
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments... arguments) {
  static_assert((sizeof(Parameters) + ...) <= 4096);
  return emulation::launch(*config, reinterpret_cast<emulation::Kernel>(kernel),
                           [=] { kernel(arguments...); });
}
