// How many threads this process should use.
#pragma once

#include <filesystem>
#include <optional>

#include "base/types.hpp"

namespace sapwood {

inline constexpr size_t kMaxThreads = 1024;

// The tightest CPU quota of the process's cgroups (v1 or v2) and their ancestors, in whole cores.
// `root` is where /proc and /sys are found.
std::optional<size_t> cgroup_cores(const std::filesystem::path& root = "/");

// The least of the affinity mask's size, the cgroup quota and OMP_NUM_THREADS.
size_t usable_cores();

// Interprets n_jobs as scikit-learn does, except that no value means all usable cores.
size_t thread_count(std::optional<int64_t> n_jobs);

}  // namespace sapwood
