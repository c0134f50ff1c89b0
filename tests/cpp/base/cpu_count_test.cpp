#include "base/cpu_count.hpp"

#include <sched.h>

#include "support/harness.hpp"
#include "support/machine.hpp"

namespace sapwood::test {
namespace {

TEST(the_tightest_v2_quota_of_any_ancestor_is_rounded_up) {
  const ScratchFolder root;
  CHECK(!cgroup_cores(root.path()));
  root.write("proc/self/cgroup", "0::/outer/inner\n");
  root.write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  CHECK(!cgroup_cores(root.path()));
  root.write("sys/fs/cgroup/outer/inner/cpu.max", "800000 100000\n");
  CHECK_EQ(cgroup_cores(root.path()), 8u);
  root.write("sys/fs/cgroup/outer/cpu.max", "250000 100000\n");
  CHECK_EQ(cgroup_cores(root.path()), 3u);
  root.write("sys/fs/cgroup/cpu.max", "1000 100000\n");
  CHECK_EQ(cgroup_cores(root.path()), 1u);
}

TEST(a_v1_quota_is_read_from_the_cpu_controller_alone) {
  const ScratchFolder root;
  root.write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n");
  root.write("sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "50000\n");
  root.write("sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "50000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n");
  CHECK(!cgroup_cores(root.path()));
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
  CHECK_EQ(cgroup_cores(root.path()), 4u);
}

TEST(n_jobs_reads_as_in_scikit_learn) {
  const size_t cores = usable_cores();
  CHECK_EQ(thread_count(std::nullopt), cores);
  CHECK_EQ(thread_count(-1), cores);
  CHECK_EQ(thread_count(-2), cores > 1 ? cores - 1 : 1);
  CHECK_EQ(thread_count(-100'000), 1);
  CHECK_EQ(thread_count(7), 7);
  CHECK_THROWS(InvalidInput, "n_jobs is 0", thread_count(0));
  CHECK_THROWS(InvalidInput, "n_jobs is 100000", thread_count(100'000));
}

TEST(omp_num_threads_only_lowers_the_default) {
  const auto cores_with = [](const char* value) {
    const ScopedVariable variable("OMP_NUM_THREADS", value);
    return usable_cores();
  };
  for (const char* one : {"1", "1,4"}) CHECK_EQ(cores_with(one), 1);
  for (const char* idle : {"", "0", "-1", "many", "99999"}) {
    CHECK_EQ(cores_with(idle), cores_with(nullptr));
  }
}

#ifdef __linux__
TEST(a_one_cpu_affinity_gives_one_thread) {
  on_threads(1, [](size_t) {  // the mask ends with the thread
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    CHECK_EQ(thread_count(std::nullopt), 1);
  });
}
#endif

TEST(sapwood_simd_picks_the_instruction_set) {
  for_each_isa([](Isa isa) {
    const ScopedVariable variable("SAPWOOD_SIMD", std::string(name_of(isa)).c_str());
    CHECK_EQ(chosen_isa(), isa);
  });
  const ScopedVariable variable("SAPWOOD_SIMD", "sse");
  CHECK_THROWS(InvalidInput, "SAPWOOD_SIMD is 'sse'", chosen_isa());
}

}  // namespace
}  // namespace sapwood::test
