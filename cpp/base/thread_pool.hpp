// The thread pool. Each caller borrows a group of threads for its own use.
//
// The caller is thread 0, and waits only for tasks that another thread has begun. So a thread that
// is asleep, or has lost its core to another process, delays nothing. A forked child abandons its
// parent's groups and starts its own.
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

  // Runs tasks [0, count). Each thread starts on its own range of them, so that repeated loops find
  // their data in the same cache, and then steals from the others. The first exception cancels the
  // tasks not yet begun, and is rethrown here. The caller runs `idle` periodically while it waits.
  void run(size_t count, Task task, FunctionRef<void()> idle = [] {});

  // Whether a task of the current loop has thrown. Long tasks check it.
  bool has_failed() const;

 private:
  size_t threads_;
  std::unique_ptr<ThreadGroup> group_;  // borrowed on first use
};

}  // namespace sapwood
