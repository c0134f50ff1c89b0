// The thread pool: teams of workers that callers borrow, one team to a caller.
//
// The caller is worker 0, and waits only for tasks that another worker has begun. So a worker that
// is asleep, or has lost its core to another process, delays nothing. A forked child forgets its
// parent's teams and starts its own.
#pragma once

#include <memory>

#include "base/function_ref.hpp"
#include "base/types.hpp"

namespace sapwood {

using Task = FunctionRef<void(size_t task, size_t thread)>;

class ThreadGroup;

class ThreadPool {
 public:
  explicit ThreadPool(size_t threads);
  ~ThreadPool();

  size_t threads() const { return threads_; }

  // Runs tasks [0, count). Each worker starts on its own stretch of them, so that repeated loops
  // find their data in the same cache, and then helps the others. The first exception cancels the
  // tasks not yet begun, and is rethrown here. The caller runs `idle` now and then while it waits.
  void run(size_t count, Task task, FunctionRef<void()> idle = [] {});

  // For a task to ask: whether another has thrown.
  bool has_failed() const;

 private:
  size_t threads_;
  std::unique_ptr<ThreadGroup> group_;  // borrowed on first use
};

}  // namespace sapwood
