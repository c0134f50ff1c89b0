#include "base/cpu_count.hpp"

#include <sched.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

#include "base/error.hpp"

namespace sapwood {
namespace {

namespace fs = std::filesystem;

// The positive integer that `digits` starts with, or 0. "max" and "-1" both mean no limit.
size_t leading_count(std::string_view digits) {
  size_t count = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), count);
  return count;
}

std::optional<size_t> quota_of(const fs::path& group) {
  std::string quota, period;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (leading_count(quota) == 0 || leading_count(period) == 0) return std::nullopt;
  return ceil_div(leading_count(quota), leading_count(period));
}

size_t affinity_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    return static_cast<size_t>(CPU_COUNT(&allowed));
  }
#endif
  return std::max(1u, std::thread::hardware_concurrency());
}

}  // namespace

std::optional<size_t> cgroup_cores(const fs::path& root) {
  std::optional<size_t> least;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    const bool unified = controllers.empty();
    if (!unified && text(",", controllers, ",").find(",cpu,") == std::string::npos) continue;
    // A container mounts its own group at the top, whatever its path says, so look at every level.
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      const auto cores = quota_of(root / "sys/fs/cgroup" / (unified ? "" : "cpu") / group);
      if (cores) least = std::min(*cores, least.value_or(*cores));
      if (group.empty()) break;
    }
  }
  return least;
}

size_t usable_cores() {
  static const size_t quota = cgroup_cores().value_or(kMaxThreads);
  size_t cores = std::min({affinity_cores(), quota, kMaxThreads});
  if (const char* limit = std::getenv("OMP_NUM_THREADS"); limit && leading_count(limit) > 0) {
    cores = std::min(cores, leading_count(limit));
  }
  return cores;
}

size_t thread_count(std::optional<int64_t> n_jobs) {
  const int64_t asked = n_jobs.value_or(-1);
  if (asked == 0 || asked > static_cast<int64_t>(kMaxThreads)) {
    fail("n_jobs is ", asked, ". Give a thread count from 1 to ", kMaxThreads,
         ", or None or -1 for all usable cores.");
  }
  if (asked > 0) return static_cast<size_t>(asked);
  return static_cast<size_t>(
      std::max<int64_t>(1, static_cast<int64_t>(usable_cores()) + 1 + asked));
}

}  // namespace sapwood
