// The execution context of one call: its threads, instruction set and communicator. None of these
// may change a result. A context serves one caller at a time.
#pragma once

#include <exception>
#include <functional>

#include "base/communicator.hpp"
#include "base/loop_simulator.hpp"
#include "base/simd.hpp"
#include "base/thread_pool.hpp"

namespace sapwood {

// Optimisations that tests and benchmarks turn off, to check and measure them.
struct Shortcuts {
  bool prefetch = true;   // prefetch gradients while scanning a sorted column
  bool sparsity = true;   // skip the rows that hold a column's most frequent value
  bool bundling = true;   // exclusive feature bundling (EFB)
  size_t block_rows = 0;  // rows in a block; 0 chooses by the table's size
};

class Context {
 public:
  struct Options {
    size_t threads = 1;
    Isa isa = chosen_isa();
    Communicator* communicator = nullptr;  // none for a single process
    std::function<void()> poll = {};       // called often on the caller's thread; throws to cancel
    Shortcuts shortcuts = {};
    LoopSimulator* simulator =
        nullptr;  // for benchmarks: it runs the loops in place of the threads
  };

  explicit Context(Options options) : options_(std::move(options)), pool_(options_.threads) {}

  size_t threads() const { return pool_.threads(); }
  const Options& options() const { return options_; }
  const Shortcuts& shortcuts() const { return options_.shortcuts; }
  Communicator& communicator() {
    return options_.communicator ? *options_.communicator : single_worker_;
  }

  template <class Table>
  Table kernels() const {
    return kernels_for<Table>(options_.isa);
  }

  // Throws if the caller has cancelled the work.
  void poll() {
    if (options_.poll) options_.poll();
  }

  // The same, from a long task on any thread. It also throws if another task has failed.
  void poll(size_t thread) {
    if (pool_.has_failed()) throw std::exception();  // the pool rethrows the first error
    if (thread == 0) poll();
  }

  // Runs `count` tasks that together take about `nanoseconds`. Short loops stay on the caller.
  void parallel_for(size_t count, size_t nanoseconds, Task task,
                    const char* file = __builtin_FILE()) {
    const auto polled = [&](size_t index, size_t thread) {
      if (thread == 0) poll();
      task(index, thread);
    };
    if (nanoseconds < kMinSharedWork || count == 1 || threads() == 1) {
      for (size_t index = 0; index < count; ++index) polled(index, 0);
    } else if (options_.simulator) {
      options_.simulator->run(file, threads(), count, polled);
    } else {
      pool_.run(count, polled, [&] { poll(); });
    }
  }

  // Calls task(range, thread) on `count` items, `length` at a time. One item takes `nanoseconds`.
  template <class Work>
  void for_each_run(size_t count, size_t length, size_t nanoseconds, const Work& task,
                    const char* file = __builtin_FILE()) {
    parallel_for(
        ceil_div(count, length), count * nanoseconds,
        [&](size_t index, size_t thread) { task(run(index, length, count), thread); }, file);
  }

 private:
  static constexpr size_t kMinSharedWork = 4000;

  Options options_;
  ThreadPool pool_;
  SingleWorker single_worker_;
};

}  // namespace sapwood
