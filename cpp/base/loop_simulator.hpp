// Predicts how long parallel loops would take on more cores than a machine has.
//
// It runs a loop's tasks one after another and times them. Each task is given to the simulated
// thread that is free first, in the order in which the pool deals and steals them. It knows nothing
// of shared caches or memory bandwidth.
#pragma once

#include <map>
#include <string>

#include "base/thread_pool.hpp"

namespace sapwood {

class LoopSimulator {
 public:
  struct Totals {
    double work = 0;           // seconds, of all the tasks
    double critical_path = 0;  // seconds, until each loop's last thread is done
    size_t loops = 0;
  };

  void run(const char* phase, size_t threads, size_t count, Task task);

  const std::map<std::string, Totals>& by_phase() const { return by_phase_; }

 private:
  std::map<std::string, Totals> by_phase_;
};

// What it costs, in seconds, to start and join a real loop on this many threads.
double measure_barrier(size_t threads);

}  // namespace sapwood
