#include "base/loop_simulator.hpp"

#include <algorithm>
#include <chrono>
#include <vector>

namespace sapwood {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace

void LoopSimulator::run(const char* phase, size_t threads, size_t count, Task task) {
  std::vector<Range> left;
  for (size_t thread = 0; thread < threads; ++thread)
    left.push_back(piece({0, count}, thread, threads));
  std::vector<double> busy(threads);
  Totals& totals = by_phase_[phase];
  for (size_t done = 0; done < count; ++done) {
    const auto thread = static_cast<size_t>(std::ranges::min_element(busy) - busy.begin());
    size_t owner = thread;
    while (left[owner].size() == 0) owner = (owner + 1) % threads;
    const auto start = Clock::now();
    task(left[owner].begin++, thread);
    const double taken = seconds_since(start);
    busy[thread] += taken, totals.work += taken;
  }
  totals.critical_path += std::ranges::max(busy);
  ++totals.loops;
}

// Each task lasts long enough that every thread takes one.
double measure_barrier(size_t threads) {
  constexpr double kTaskSeconds = 5e-6;
  ThreadPool pool(threads);
  std::vector<double> times(20'001);
  for (double& time : times) {
    const auto start = Clock::now();
    pool.run(threads, [](size_t, size_t) {
      for (const auto began = Clock::now(); seconds_since(began) < kTaskSeconds;) continue;
    });
    time = seconds_since(start) - kTaskSeconds;
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace sapwood
