// Which emulated GPU is current, and what each holds. Tests look up these functions by name.
#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {

[[gnu::visibility("default")]] int sapwood_current_gpu();
[[gnu::visibility("default")]] int sapwood_set_current_gpu(int gpu);  // 0 if there is such a GPU

// The launches, copies and waits that have been asked of a GPU so far.
[[gnu::visibility("default")]] int64_t sapwood_calls_to_gpu(int gpu);

// Ordinary memory passes for GPU 0's until it is placed on GPU 1. A size of 0 undoes that.
[[gnu::visibility("default")]] void sapwood_place_on_second_gpu(const void* memory, size_t bytes);
[[gnu::visibility("default")]] int sapwood_gpu_of(const void* address);
}
