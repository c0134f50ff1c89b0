#include "base/loop_simulator.hpp"

#include "base/context.hpp"
#include "support/harness.hpp"

namespace sapwood::test {
namespace {

TEST(a_simulated_loop_runs_each_task_once_and_is_recorded_under_its_file) {
  LoopSimulator simulator;
  Context context({.threads = 4, .simulator = &simulator});
  for (const size_t count : {2, 4, 37}) {
    std::vector<int> runs(count);
    context.for_each_run(count, 1, 1'000'000, [&](Range task, size_t thread) {
      CHECK_LT(thread, 4);
      ++runs[task.begin];
    });
    CHECK_ITEMS(runs, std::vector(count, 1));
  }
  context.parallel_for(9, 1, [](size_t, size_t) {});  // too short to share

  CHECK_EQ(simulator.by_phase().size(), 1);
  const LoopSimulator::Totals totals = simulator.by_phase().at(__FILE__);
  CHECK_EQ(totals.loops, 3);
  CHECK(totals.work / 4 <= totals.critical_path && totals.critical_path <= totals.work);
}

}  // namespace
}  // namespace sapwood::test
