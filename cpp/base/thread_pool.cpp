#include "base/thread_pool.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace sapwood {
namespace {

using Clock = std::chrono::steady_clock;

// Waking a sleeping thread takes longer than most loops over a small table, so threads stay awake
// for about the gap between two loops of one fit.
constexpr auto kSpinTime = std::chrono::microseconds(30);
constexpr auto kAwakeTime = std::chrono::microseconds(500);
constexpr auto kIdleInterval = std::chrono::milliseconds(50);
constexpr size_t kMaxIdleGroups = 8;

std::atomic<uint64_t> fork_count{0};

// Spins, then yields the core. Returns false if `ready` is still false after kAwakeTime.
template <class Ready>
bool wait_awake(const Ready& ready) {
  if (ready()) return true;
  for (const auto start = Clock::now();;) {
    for (int spin = 0; spin < 32; ++spin) {
      if (ready()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("yield");
#endif
    }
    const auto waited = Clock::now() - start;
    if (waited > kAwakeTime) return false;
    if (waited > kSpinTime) std::this_thread::yield();
  }
}

// Lets threads wait for a condition held in atomics. notify() locks only if a waiter is asleep.
class Signal {
 public:
  template <class Ready>
  void wait(const Ready& ready) {
    if (wait_awake(ready)) return;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    changed_.wait(lock, ready);
    --sleepers_;
  }

  // Gives up, and returns false, after about kIdleInterval.
  template <class Ready>
  bool wait_briefly(const Ready& ready) {
    if (wait_awake(ready)) return true;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    const bool done = changed_.wait_for(lock, kIdleInterval, ready);
    --sleepers_;
    return done;
  }

  void notify() {
    if (sleepers_ == 0) return;
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<size_t> sleepers_{0};
};

}  // namespace

class ThreadGroup {
 public:
  explicit ThreadGroup(size_t size) : task_ranges_(size) {
    threads_.reserve(size);
    try {
      for (size_t thread = 1; thread < size; ++thread) {
        threads_.emplace_back([this, thread] { serve(thread); });
      }
    } catch (const std::system_error&) {
      // The system allows no more threads. Those that started steal the missing threads' tasks.
    }
  }

  ~ThreadGroup() {
    stopping_ = true;
    opened_.notify();
    for (std::thread& thread : threads_) thread.join();
  }

  size_t size() const { return task_ranges_.size(); }
  bool left_behind_by_fork() const { return forks_at_birth_ != fork_count; }

  bool has_failed() const { return failed_; }

  void run(size_t count, Task task, FunctionRef<void()> idle) {
    for (size_t thread = 0; thread < size(); ++thread) {
      const Range tasks = piece({0, count}, thread, size());
      task_ranges_[thread].next.store(tasks.begin, std::memory_order_relaxed);
      task_ranges_[thread].end = tasks.end;
    }
    task_ = &task;
    state_ += kOneJob + kOpen;
    opened_.notify();
    work(0);
    state_ -= kOpen;
    while (!emptied_.wait_briefly([&] { return (state_ & kBusyMask) == 0; })) {
      if (!failed_) keep_failure(idle);
    }
    if (failed_.exchange(false)) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  // state_ packs the job's number, whether threads may still join it, and how many are running it.
  static constexpr uint64_t kBusyMask = 0xffff, kOpen = 0x10000, kOneJob = 0x20000;

  struct alignas(64) TaskRange {
    std::atomic<size_t> next{0};
    size_t end = 0;
  };

  void serve(size_t thread) {
    for (uint64_t last_job = 0;;) {
      uint64_t state = 0;
      opened_.wait([&] { return (state = state_) / kOneJob != last_job || stopping_; });
      if (stopping_) return;
      if (state & kOpen) {
        if (!state_.compare_exchange_weak(state, state + 1)) continue;
        work(thread);
        if ((--state_ & (kBusyMask | kOpen)) == 0) emptied_.notify();
      }
      last_job = state / kOneJob;
    }
  }

  void work(size_t thread) {
    keep_failure([&] {
      for (size_t step = 0; step < size(); ++step) {
        TaskRange& range = task_ranges_[(thread + step) % size()];
        while (!failed_ && range.next.load(std::memory_order_relaxed) < range.end) {
          const size_t task = range.next.fetch_add(1, std::memory_order_relaxed);
          if (task < range.end) (*task_)(task, thread);
        }
      }
    });
  }

  void keep_failure(FunctionRef<void()> action) noexcept {
    try {
      action();
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  const uint64_t forks_at_birth_ = fork_count;
  std::vector<TaskRange> task_ranges_;
  std::vector<std::thread> threads_;
  std::exception_ptr failure_;
  std::atomic<bool> failed_{false};
  std::atomic<bool> stopping_{false};
  alignas(64) std::atomic<uint64_t> state_{0};
  const Task* task_ = nullptr;
  alignas(64) Signal opened_;
  Signal emptied_;
};

namespace {

// Thread groups not in use. This is never destroyed, so exit does not wait for threads.
class IdleGroups {
 public:
  static IdleGroups& instance() {
    static IdleGroups* const groups = new IdleGroups;
    return *groups;
  }

  std::unique_ptr<ThreadGroup> borrow(size_t size) {
    const std::lock_guard lock(mutex_);
    for (size_t index = groups_.size(); index-- > 0;) {
      if (groups_[index]->size() != size) continue;
      auto group = std::move(groups_[index]);
      groups_.erase(groups_.begin() + static_cast<ptrdiff_t>(index));
      return group;
    }
    return std::make_unique<ThreadGroup>(size);
  }

  void give_back(std::unique_ptr<ThreadGroup> group) {
    const std::lock_guard lock(mutex_);
    if (groups_.size() == kMaxIdleGroups) groups_.erase(groups_.begin());
    groups_.push_back(std::move(group));
  }

 private:
  IdleGroups() {
    groups_.reserve(kMaxIdleGroups);
    pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                   [] { instance().forget_parents_groups(); });
  }

  void forget_parents_groups() {
    ++fork_count;
    for (auto& group : groups_) static_cast<void>(group.release());  // its threads cannot be joined
    groups_.clear();
    mutex_.unlock();
  }

  std::mutex mutex_;
  std::vector<std::unique_ptr<ThreadGroup>> groups_;
};

}  // namespace

ThreadPool::ThreadPool(size_t threads) : threads_(threads) {}

ThreadPool::~ThreadPool() {
  if (group_ && group_->left_behind_by_fork()) static_cast<void>(group_.release());
  if (group_) IdleGroups::instance().give_back(std::move(group_));
}

bool ThreadPool::has_failed() const { return group_ && group_->has_failed(); }

void ThreadPool::run(size_t count, Task task, FunctionRef<void()> idle) {
  if (threads_ == 1 || count <= 1) {
    for (size_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  if (group_ && group_->left_behind_by_fork()) static_cast<void>(group_.release());
  if (!group_) group_ = IdleGroups::instance().borrow(threads_);
  group_->run(count, task, idle);
}

}  // namespace sapwood
