#include "base/thread_pool.hpp"

#include <atomic>
#include <thread>

#include "support/harness.hpp"
#include "support/machine.hpp"

namespace sapwood::test {
namespace {

void check_each_task_runs_once(ThreadPool& pool, size_t count) {
  std::vector<int> runs(count);
  std::vector<std::atomic<bool>> busy(pool.threads());
  pool.run(count, [&](size_t task, size_t thread) {
    CHECK(!busy.at(thread).exchange(true));
    ++runs.at(task);
    busy[thread] = false;
  });
  CHECK_ITEMS(runs, std::vector(count, 1));
}

// Finishes only if every thread of the pool takes a task.
void meet_on_all_threads(ThreadPool& pool, FunctionRef<void(size_t thread)> then) {
  std::atomic<size_t> arrived{0};
  pool.run(pool.threads(), [&](size_t, size_t thread) {
    for (++arrived; arrived < pool.threads();) std::this_thread::yield();
    then(thread);
  });
}

TEST(every_task_runs_once_and_no_two_share_a_thread) {
  for (const size_t threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (size_t count = 0; count < 300; ++count) check_each_task_runs_once(pool, count);
  }
}

TEST(sleeping_threads_wake_for_the_next_loop) {
  ThreadPool pool(3);
  for (int loop = 0; loop < 3; ++loop) {
    std::vector<int> tasks(3);
    meet_on_all_threads(pool, [&](size_t thread) { ++tasks[thread]; });
    CHECK_ITEMS(tasks, std::vector(3, 1));
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

TEST(an_exception_on_any_thread_reaches_the_caller_and_spares_the_pool) {
  ThreadPool pool(3);
  for (size_t thrower = 0; thrower < 3; ++thrower) {
    const auto task = [&](size_t thread) {
      if (thread == thrower) fail("from thread ", thread);
    };
    CHECK_THROWS(InvalidInput, text("from thread ", thrower), meet_on_all_threads(pool, task));
    check_each_task_runs_once(pool, 100);
  }
}

TEST(an_exception_cancels_the_tasks_not_yet_begun) {
  ThreadPool pool(3);
  std::atomic<size_t> begun{0};
  CHECK_THROWS(InvalidInput, "task",
               pool.run(1000, [&](size_t, size_t) { fail("task", ++begun); }));
  CHECK_LE(begun.load(), 3);
}

TEST(concurrent_callers_do_not_disturb_each_other) {
  on_threads(10, [](size_t caller) {
    for (size_t loop = 0; loop < 30; ++loop) {
      ThreadPool pool(2 + (caller + loop) % 3);
      check_each_task_runs_once(pool, 50 + caller);
    }
  });
}

TEST(only_the_callers_thread_polls) {
  const auto caller = std::this_thread::get_id();
  size_t polls = 0;
  std::atomic<size_t> arrived{0};
  const auto poll = [&] {
    CHECK(std::this_thread::get_id() == caller);
    ++polls;
  };
  Context context({.threads = 3, .poll = poll});
  context.parallel_for(3, 1'000'000, [&](size_t, size_t) {
    for (++arrived; arrived < 3;) std::this_thread::yield();
  });
  CHECK_EQ(polls, 1);
}

// ThreadSanitizer does not let the child of a threaded process start threads.
#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define SAPWOOD_THREAD_SANITIZER
#endif
#endif
#if !defined(__SANITIZE_THREAD__) && !defined(SAPWOOD_THREAD_SANITIZER)
TEST(a_forked_child_gets_threads_of_its_own) {
  const auto use = [](ThreadPool& pool) {
    meet_on_all_threads(pool, [](size_t) {});
    check_each_task_runs_once(pool, 100);
  };
  const auto use_new_pool = [&] {
    ThreadPool pool(2);
    use(pool);
  };
  ThreadPool held(3);
  use(held);
  use_new_pool();  // leaves an idle thread group
  CHECK(succeeds_in_child([&] {
    use(held);
    use_new_pool();
  }));
  use(held);
}
#endif

}  // namespace
}  // namespace sapwood::test
