// The emulated CUDA runtime: two GPUs, which share one limit on memory, and a stream on each for
// each thread.
//
// Work on a stream is put off until something waits for it, so a missing wait gives wrong results.
// SAPWOOD_EMULATED_GPU may hold the megabytes of memory, or "no-driver", "old-driver" or "none".
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "blocks.hpp"
#include "counts.hpp"
#include "gpus.hpp"

namespace {

using emulation::enqueue;

constexpr size_t kDefaultMegabytes = 256;
constexpr size_t kSharedWithoutAsking = 48 << 10;
constexpr int kMultiprocessors = 2;
constexpr int kGpus = 2;

using Allocations = std::map<const char*, size_t>;

std::mutex mutex;
Allocations on_device, pinned;
Allocations on_second_gpu;  // the library's, and the caller's arrays
int64_t calls_to_gpu[kGpus];
emulation::Counts counts{};
std::set<emulation::Kernel> launched;
std::map<emulation::Kernel, size_t> shared_limits;

// A pointer, so that the library's own thread-local objects can still be destroyed after this one.
thread_local std::vector<std::function<void()>>* stream_work[kGpus];
thread_local int current_gpu = 0;
thread_local const char* fault = nullptr;

void add(int64_t& count, size_t more = 1) {
  const std::lock_guard lock(mutex);
  count += static_cast<int64_t>(more);
}

std::string setting() {
  const char* value = std::getenv("SAPWOOD_EMULATED_GPU");
  return value ? value : "";
}

size_t capacity() {
  const size_t megabytes = std::strtoul(setting().c_str(), nullptr, 10);
  return (megabytes ? megabytes : kDefaultMegabytes) * 1'000'000;
}

bool holds(const Allocations& allocations, const void* address, size_t bytes) {
  const std::lock_guard lock(mutex);
  const auto* start = static_cast<const char*>(address);
  auto found = allocations.upper_bound(start);
  if (found == allocations.begin()) return false;
  --found;
  return start + bytes <= found->first + found->second;
}

void* allocate(Allocations& allocations, size_t bytes) {
  void* memory = std::memset(std::malloc(bytes), 0xa5, bytes);
  allocations[static_cast<const char*>(memory)] = bytes;
  return memory;
}

// Returns its size.
size_t release(Allocations& allocations, void* memory) {
  const size_t bytes = allocations.extract(static_cast<const char*>(memory)).mapped();
  std::free(memory);
  return bytes;
}

void drain(int gpu = current_gpu) {
  const std::unique_ptr<std::vector<std::function<void()>>> all(
      std::exchange(stream_work[gpu], nullptr));
  if (!all) return;
  add(counts.waits);
  for (const auto& work : *all) {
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
  *count = kGpus;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_gpu;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= kGpus) return cudaErrorInvalidValue;
  current_gpu = device;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  *value = attribute == cudaDevAttrComputeCapabilityMajor   ? 7
           : attribute == cudaDevAttrComputeCapabilityMinor ? 5
                                                            : kMultiprocessors;
  return cudaSuccess;
}

// The tests pass ordinary memory for the caller's arrays.
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* found, const void* address) {
  *found = {address ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered, sapwood_gpu_of(address)};
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  const std::lock_guard lock(mutex);
  *total = capacity();
  *free = *total - std::min(static_cast<size_t>(counts.bytes_in_use), *total);
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  const std::lock_guard lock(mutex);
  if (static_cast<size_t>(counts.bytes_in_use) + bytes > capacity())
    return cudaErrorMemoryAllocation;
  *memory = allocate(on_device, bytes);
  if (current_gpu == 1) on_second_gpu[static_cast<const char*>(*memory)] = bytes;
  ++counts.allocations;
  counts.bytes_in_use += static_cast<int64_t>(bytes);
  counts.peak_bytes = std::max(counts.peak_bytes, counts.bytes_in_use);
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  drain(sapwood_gpu_of(memory));
  sapwood_place_on_second_gpu(memory, 0);
  const std::lock_guard lock(mutex);
  counts.bytes_in_use -= static_cast<int64_t>(release(on_device, memory));
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void** memory, size_t bytes) {
  const std::lock_guard lock(mutex);
  *memory = allocate(pinned, bytes);
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* memory) {
  for (int gpu = 0; gpu < kGpus; ++gpu) drain(gpu);
  const std::lock_guard lock(mutex);
  release(pinned, memory);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  if (!holds(on_device, to, bytes)) return cudaErrorInvalidValue;
  if (sapwood_gpu_of(to) != current_gpu) return cudaErrorInvalidValue;
  return enqueue(stream, [=] { std::memset(to, value, bytes); });
}

// As in CUDA, an upload reads pageable memory at once and pinned memory later, and a download to
// pageable memory blocks.
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const bool is_upload = kind == cudaMemcpyHostToDevice,
             is_download = kind == cudaMemcpyDeviceToHost;
  if (holds(on_device, to, bytes) == is_download || holds(on_device, from, bytes) == is_upload)
    return cudaErrorInvalidValue;
  if (sapwood_gpu_of(is_download ? from : to) != current_gpu) return cudaErrorInvalidValue;
  add(calls_to_gpu[current_gpu]);
  if (is_upload) add(counts.uploads), add(counts.bytes_uploaded, bytes);
  if (is_download) add(counts.downloads), add(counts.bytes_downloaded, bytes);
  if (is_upload && !holds(pinned, from, bytes)) {
    add(counts.pageable_uploads);
    std::string staged(static_cast<const char*>(from), bytes);
    return enqueue(stream, [to, staged = std::move(staged)] {
      staged.copy(static_cast<char*>(to), staged.size());
    });
  }
  const cudaError_t status = enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  if (is_download && !holds(pinned, to, bytes)) drain();
  return status;
}

cudaError_t cudaStreamSynchronize(cudaStream_t) {
  add(calls_to_gpu[current_gpu]);
  drain();
  return fault ? cudaErrorLaunchFailure : cudaSuccess;
}

void sapwood_take_counts(emulation::Counts* taken) {
  const std::lock_guard lock(mutex);
  *taken = std::exchange(counts, {});
  counts.bytes_in_use = counts.peak_bytes = taken->bytes_in_use;
  launched.clear();
}

bool sapwood_has_launched(emulation::Kernel kernel) {
  const std::lock_guard lock(mutex);
  return launched.contains(kernel);
}

int sapwood_current_gpu() { return current_gpu; }

int sapwood_set_current_gpu(int gpu) { return cudaSetDevice(gpu); }

int64_t sapwood_calls_to_gpu(int gpu) {
  const std::lock_guard lock(mutex);
  return calls_to_gpu[gpu];
}

void sapwood_place_on_second_gpu(const void* memory, size_t bytes) {
  const std::lock_guard lock(mutex);
  on_second_gpu.erase(static_cast<const char*>(memory));
  if (bytes > 0) on_second_gpu[static_cast<const char*>(memory)] = bytes;
}

int sapwood_gpu_of(const void* address) { return holds(on_second_gpu, address, 1) ? 1 : 0; }

namespace emulation {

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  if (stream != cudaStreamPerThread) return cudaErrorInvalidValue;
  auto*& queue = stream_work[current_gpu];
  if (!queue) queue = new std::vector<std::function<void()>>;
  queue->push_back(std::move(work));
  return cudaSuccess;
}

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
  ++counts.launches, ++calls_to_gpu[current_gpu];
  launched.insert(kernel);
  return enqueue(config.stream, [=] { fault = run_grid(config, thread); });
}

}  // namespace emulation
