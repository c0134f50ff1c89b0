// Runs a grid on the CPU. Each thread of a block is a fibre, which yields at a barrier.
#pragma once

#include "cuda_runtime.h"

namespace emulation {

inline constexpr size_t kMaxThreads = 1024;
inline constexpr size_t kMaxSharedBytes = 64 << 10;  // as on sm_75, the least of the targets

// Returns what went wrong, or null.
const char* run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread);

}  // namespace emulation
