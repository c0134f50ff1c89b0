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

// Waking a sleeping thread takes longer than most loops over a small table, so workers stay up
// for about the gap between two loops of one fit.
constexpr auto kSpinTime = std::chrono::microseconds(30);
constexpr auto kAwakeTime = std::chrono::microseconds(500);
constexpr auto kIdleInterval = std::chrono::milliseconds(50);
constexpr size_t kMaxIdleTeams = 8;

std::atomic<uint64_t> fork_count{0};

// Spins, then offers the core to others. Returns false if `ready` is still false after kAwakeTime.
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

// Lets threads wait for a condition held in atomics, at no cost to the signaller while all spin.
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

class Team {
 public:
  explicit Team(size_t size) : stretches_(size) {
    workers_.reserve(size);
    try {
      for (size_t worker = 1; worker < size; ++worker) {
        workers_.emplace_back([this, worker] { serve(worker); });
      }
    } catch (const std::system_error&) {
      // The system allows no more threads. The others take over the missing workers' stretches.
    }
  }

  ~Team() {
    stopping_ = true;
    opened_.notify();
    for (std::thread& worker : workers_) worker.join();
  }

  size_t size() const { return stretches_.size(); }
  bool left_behind_by_fork() const { return forks_at_birth_ != fork_count; }

  bool has_failed() const { return failed_; }

  void run(size_t count, Task task, FunctionRef<void()> idle) {
    for (size_t worker = 0; worker < size(); ++worker) {
      const Range tasks = piece({0, count}, worker, size());
      stretches_[worker].next.store(tasks.begin, std::memory_order_relaxed);
      stretches_[worker].end = tasks.end;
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
  // One word holds the job's number, whether workers may still join it, and how many are in it.
  static constexpr uint64_t kBusyMask = 0xffff, kOpen = 0x10000, kOneJob = 0x20000;

  struct alignas(64) Stretch {
    std::atomic<size_t> next{0};
    size_t end = 0;
  };

  void serve(size_t worker) {
    for (uint64_t last_job = 0;;) {
      uint64_t state = 0;
      opened_.wait([&] { return (state = state_) / kOneJob != last_job || stopping_; });
      if (stopping_) return;
      if (state & kOpen) {
        if (!state_.compare_exchange_weak(state, state + 1)) continue;
        work(worker);
        if ((--state_ & (kBusyMask | kOpen)) == 0) emptied_.notify();
      }
      last_job = state / kOneJob;
    }
  }

  void work(size_t worker) {
    keep_failure([&] {
      for (size_t step = 0; step < size(); ++step) {
        Stretch& stretch = stretches_[(worker + step) % size()];
        while (!failed_ && stretch.next.load(std::memory_order_relaxed) < stretch.end) {
          const size_t task = stretch.next.fetch_add(1, std::memory_order_relaxed);
          if (task < stretch.end) (*task_)(task, worker);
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
  std::vector<Stretch> stretches_;
  std::vector<std::thread> workers_;
  std::exception_ptr failure_;
  std::atomic<bool> failed_{false};
  std::atomic<bool> stopping_{false};
  alignas(64) std::atomic<uint64_t> state_{0};
  const Task* task_ = nullptr;
  alignas(64) Signal opened_;
  Signal emptied_;
};

namespace {

// Teams that no caller is using. This is never destroyed, so exit does not wait for threads.
class IdleTeams {
 public:
  static IdleTeams& instance() {
    static IdleTeams* const teams = new IdleTeams;
    return *teams;
  }

  std::unique_ptr<Team> borrow(size_t size) {
    const std::lock_guard lock(mutex_);
    for (size_t index = teams_.size(); index-- > 0;) {
      if (teams_[index]->size() != size) continue;
      auto team = std::move(teams_[index]);
      teams_.erase(teams_.begin() + static_cast<ptrdiff_t>(index));
      return team;
    }
    return std::make_unique<Team>(size);
  }

  void give_back(std::unique_ptr<Team> team) {
    const std::lock_guard lock(mutex_);
    if (teams_.size() == kMaxIdleTeams) teams_.erase(teams_.begin());
    teams_.push_back(std::move(team));
  }

 private:
  IdleTeams() {
    teams_.reserve(kMaxIdleTeams);
    pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                   [] { instance().forget_parents_teams(); });
  }

  void forget_parents_teams() {
    ++fork_count;
    for (auto& team : teams_) static_cast<void>(team.release());  // its threads cannot be joined
    teams_.clear();
    mutex_.unlock();
  }

  std::mutex mutex_;
  std::vector<std::unique_ptr<Team>> teams_;
};

}  // namespace

ThreadPool::ThreadPool(size_t threads) : threads_(threads) {}

ThreadPool::~ThreadPool() {
  if (team_ && team_->left_behind_by_fork()) static_cast<void>(team_.release());
  if (team_) IdleTeams::instance().give_back(std::move(team_));
}

bool ThreadPool::has_failed() const { return team_ && team_->has_failed(); }

void ThreadPool::run(size_t count, Task task, FunctionRef<void()> idle) {
  if (threads_ == 1 || count <= 1) {
    for (size_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  if (team_ && team_->left_behind_by_fork()) static_cast<void>(team_.release());
  if (!team_) team_ = IdleTeams::instance().borrow(threads_);
  team_->run(count, task, idle);
}

}  // namespace sapwood
