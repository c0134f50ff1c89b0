// The emulated CUDA runtime: one GPU, its memory, and a stream for each thread.
//
// Work on a stream is put off until something waits for it, so a missing wait gives wrong results.
// SAPWOOD_EMULATED_GPU may hold the megabytes of memory, or "no-driver", "old-driver" or "none".
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "blocks.hpp"

namespace {

constexpr size_t kDefaultMegabytes = 256;
constexpr size_t kSharedWithoutAsking = 48 << 10;

std::mutex mutex;
std::map<const char*, size_t> allocations;
size_t bytes_in_use = 0;
std::map<emulation::Kernel, size_t> shared_limits;

thread_local std::vector<std::function<void()>> stream_work;
thread_local const char* fault = nullptr;

std::string setting() {
  const char* value = std::getenv("SAPWOOD_EMULATED_GPU");
  return value ? value : "";
}

size_t capacity() {
  const size_t megabytes = std::strtoul(setting().c_str(), nullptr, 10);
  return (megabytes ? megabytes : kDefaultMegabytes) * 1'000'000;
}

bool is_on_device(const void* address, size_t bytes) {
  const std::lock_guard lock(mutex);
  const auto* start = static_cast<const char*>(address);
  auto found = allocations.upper_bound(start);
  if (found == allocations.begin()) return false;
  --found;
  return start + bytes <= found->first + found->second;
}

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  if (stream != cudaStreamPerThread) return cudaErrorInvalidValue;
  stream_work.push_back(std::move(work));
  return cudaSuccess;
}

void drain() {
  for (const auto& work : std::exchange(stream_work, {})) {
    if (!fault) work();
  }
}

}  // namespace

cudaError_t cudaGetLastError() { return cudaSuccess; }

const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorLaunchFailure ? fault : "an argument is not valid";
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = setting() == "no-driver" ? 0 : setting() == "old-driver" ? 12040 : CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (setting().ends_with("-driver")) return cudaErrorInsufficientDriver;
  if (setting() == "none") return cudaErrorNoDevice;
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  *value = attribute == cudaDevAttrComputeCapabilityMajor ? 7 : 5;
  return cudaSuccess;
}

// The tests pass ordinary memory for the caller's arrays.
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* found, const void* address) {
  *found = {address ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered, 0};
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  const std::lock_guard lock(mutex);
  *total = capacity();
  *free = *total - std::min(bytes_in_use, *total);
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  const std::lock_guard lock(mutex);
  if (bytes_in_use + bytes > capacity()) return cudaErrorMemoryAllocation;
  *memory = std::memset(std::malloc(bytes), 0xa5, bytes);
  allocations[static_cast<const char*>(*memory)] = bytes;
  bytes_in_use += bytes;
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  drain();
  const std::lock_guard lock(mutex);
  bytes_in_use -= allocations.extract(static_cast<const char*>(memory)).mapped();
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  if (!is_on_device(to, bytes)) return cudaErrorInvalidValue;
  return enqueue(stream, [=] { std::memset(to, value, bytes); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const bool upload = kind == cudaMemcpyHostToDevice;
  if (is_on_device(to, bytes) != upload || is_on_device(from, bytes) == upload) {
    return cudaErrorInvalidValue;
  }
  if (!upload) return enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  std::string staged(static_cast<const char*>(from), bytes);
  return enqueue(stream, [to, staged = std::move(staged)] {
    staged.copy(static_cast<char*>(to), staged.size());
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t) {
  drain();
  return fault ? cudaErrorLaunchFailure : cudaSuccess;
}

namespace emulation {

cudaError_t allow_shared_bytes(Kernel kernel, size_t bytes) {
  if (bytes > kMaxSharedBytes) return cudaErrorInvalidValue;
  const std::lock_guard lock(mutex);
  shared_limits[kernel] = bytes;
  return cudaSuccess;
}

cudaError_t launch(const cudaLaunchConfig_t& config, Kernel kernel, std::function<void()> thread) {
  const unsigned threads = config.blockDim.x;
  const std::lock_guard lock(mutex);
  if (config.gridDim.x == 0 || threads == 0 || threads > kMaxThreads || threads % 32 != 0 ||
      config.dynamicSmemBytes > std::max(kSharedWithoutAsking, shared_limits[kernel])) {
    return cudaErrorInvalidConfiguration;
  }
  return enqueue(config.stream, [=] { fault = run_grid(config, thread); });
}

}  // namespace emulation
