#include <algorithm>
#include <map>

#include "runtime.cuh"

namespace sapwood::cuda {
namespace {

constexpr size_t kStagingBytes = 256 << 10, kMostKeptBytes = 16 << 20;
constexpr size_t kAlignment = 16;

// Hands out consecutive pieces of pinned memory, each mirrored on the device if `mirrored`.
class Arena {
 public:
  explicit Arena(bool mirrored) : mirrored_(mirrored) {}

  detail::Staged take(size_t bytes) {
    bytes = round_up(bytes, kAlignment);
    if (blocks_.empty() || used_ + bytes > blocks_.back().size) add_block(bytes);
    const Block& block = blocks_.back();
    const size_t first = std::exchange(used_, used_ + bytes);
    return {block.host.get() + first, mirrored_ ? block.device.data() + first : nullptr};
  }

  // Copies the pieces that are new since the last call to the device.
  void send() {
    if (!mirrored_ || sent_ == used_) return;
    const size_t first = std::exchange(sent_, used_);
    const Block& block = blocks_.back();
    check(cudaMemcpyAsync(block.device.data() + first, block.host.get() + first, used_ - first,
                          cudaMemcpyHostToDevice, cudaStreamPerThread),
          "copying");
  }

  // Takes back every piece. It keeps the largest block, unless huge, so a fit soon needs no other.
  void reset() {
    if (blocks_.size() > 1) blocks_.erase(blocks_.begin(), blocks_.end() - 1);
    if (!blocks_.empty() && blocks_[0].size > kMostKeptBytes) blocks_.clear();
    used_ = sent_ = 0;
  }

 private:
  struct Unpin {
    void operator()(char* memory) const { static_cast<void>(cudaFreeHost(memory)); }
  };
  struct Block {
    std::unique_ptr<char, Unpin> host;
    DeviceArray<char> device;
    size_t size;
  };

  void add_block(size_t bytes) {
    send();
    const size_t size = std::max(bytes, blocks_.empty() ? kStagingBytes : 2 * blocks_.back().size);
    void* host = nullptr;
    check(cudaMallocHost(&host, size), "allocating pinned memory");
    std::unique_ptr<char, Unpin> owned(static_cast<char*>(host));
    blocks_.push_back({std::move(owned), DeviceArray<char>(mirrored_ ? size : 0), size});
    used_ = sent_ = 0;
  }

  const bool mirrored_;
  std::vector<Block> blocks_;
  size_t used_ = 0, sent_ = 0;  // of the last block
};

struct Staging {
  Arena uploads{true}, downloads{false};
  bool has_waited = false;  // since the last download
};

// Each thread has a stream on each GPU.
Staging& staging() {
  thread_local std::map<int, Staging> by_gpu;
  return by_gpu[current_gpu()];
}

thread_local MemoryCache* innermost_cache = nullptr;

MemoryCache* cache_of(int gpu) {
  return innermost_cache && innermost_cache->gpu == gpu ? innermost_cache : nullptr;
}

}  // namespace

MemoryCache::MemoryCache() : outer(std::exchange(innermost_cache, this)) {}

MemoryCache::~MemoryCache() {
  clear();
  innermost_cache = outer;
}

void MemoryCache::clear() noexcept {
  for (const auto& [bytes, memory] : by_size) static_cast<void>(cudaFree(memory));
  by_size.clear();
}

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  static_cast<void>(cudaGetLastError());  // or it would be reported again
  throw std::runtime_error(
      text("CUDA failed while ", doing, ": ", cudaGetErrorString(status), "."));
}

int current_gpu() {
  int gpu = 0;
  check(cudaGetDevice(&gpu), "asking for the current GPU");
  return gpu;
}

size_t multiprocessors() {
  int count = 0;
  check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, current_gpu()),
        "asking for the GPU's size");
  return static_cast<size_t>(count);
}

size_t free_memory() {
  size_t free = 0, total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the free memory");
  if (const MemoryCache* cache = cache_of(current_gpu())) {
    for (const auto& [bytes, memory] : cache->by_size) free += bytes;
  }
  return free;
}

void run_out_of_memory(const char* what, size_t bytes) {
  static_cast<void>(cudaGetLastError());
  throw OutOfMemory(text("GPU ", current_gpu(), " is out of memory: ", what, " needs ",
                         ceil_div(bytes, 1'000'000), " MB more, and ", free_memory() / 1'000'000,
                         " MB is free. Free what other arrays hold there, pass fewer rows or "
                         "columns, or use device='cpu' with the table on the host."));
}

void wait() {
  check(cudaStreamSynchronize(cudaStreamPerThread), "running a kernel");
  Staging& own = staging();
  own.uploads.reset();
  own.has_waited = true;
}

namespace detail {

void* allocate(size_t bytes) {
  MemoryCache* const cache = cache_of(current_gpu());
  if (cache && cache->by_size.contains(bytes)) return cache->by_size.extract(bytes).mapped();
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, bytes);
  if (status == cudaErrorMemoryAllocation && cache && !cache->by_size.empty()) {
    static_cast<void>(cudaGetLastError());
    cache->clear();
    return allocate(bytes);
  }
  if (status == cudaErrorMemoryAllocation) run_out_of_memory("the next step", bytes);
  check(status, "allocating memory");
  return memory;
}

// Work that is still queued may use cached memory, but it is ahead of the next user in the stream.
// Any fault that cudaFree could report stays set for the next call.
void Release::operator()(void* memory) const noexcept {
  MemoryCache* const cache = cache_of(gpu);
  cache ? static_cast<void>(cache->by_size.emplace(bytes, memory))
        : static_cast<void>(cudaFree(memory));
}

Staged stage(size_t bytes) { return staging().uploads.take(bytes); }

void send_staged() { staging().uploads.send(); }

const void* download(const void* from, size_t bytes) {
  if (bytes == 0) return nullptr;
  Staging& own = staging();
  if (std::exchange(own.has_waited, false)) own.downloads.reset();
  void* to = own.downloads.take(bytes).host;
  copy(to, from, bytes, cudaMemcpyDeviceToHost);
  return to;
}

void clear(void* memory, size_t bytes) {
  if (bytes > 0) check(cudaMemsetAsync(memory, 0, bytes, cudaStreamPerThread), "clearing memory");
}

void copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  if (bytes == 0) return;
  send_staged();
  check(cudaMemcpyAsync(to, from, bytes, kind, cudaStreamPerThread), "copying");
}

}  // namespace detail
}  // namespace sapwood::cuda
