#include "support/machine.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <barrier>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "support/harness.hpp"

namespace sapwood::test {
namespace {

namespace fs = std::filesystem;

struct Meeting {
  std::vector<std::vector<Message>> messages;  // by sender and receiver
  std::vector<uint8_t> gone;
  std::barrier<> barrier;
};

class Worker final : public Communicator {
 public:
  Worker(Meeting& meeting, size_t rank) : meeting_(meeting), rank_(rank) {}
  ~Worker() override {
    meeting_.gone[rank_] = true;
    meeting_.barrier.arrive_and_drop();
  }

  size_t rank() const override { return rank_; }
  size_t size() const override { return meeting_.messages.size(); }

  std::vector<Message> exchange(std::vector<Message> messages) override {
    CHECK_EQ(messages.size(), size());
    meeting_.messages[rank_] = messages;
    meeting_.barrier.arrive_and_wait();
    const auto workers_gone = std::count(meeting_.gone.begin(), meeting_.gone.end(), 1);
    for (size_t other = 0; other < size() && workers_gone == 0; ++other)
      messages[other] = meeting_.messages[other][rank_];
    meeting_.barrier.arrive_and_wait();
    CHECK_EQ(workers_gone, 0);
    return messages;
  }

 private:
  Meeting& meeting_;
  size_t rank_;
};

void set_variable(const char* name, const char* value) {
  value ? setenv(name, value, 1) : unsetenv(name);
}

}  // namespace

void for_each_isa(FunctionRef<void(Isa)> visit) {
  for (const Isa isa : {Isa::kPortable, Isa::kAvx2, Isa::kAvx512}) {
    const Note note(name_of(isa));
    if (isa <= widest_isa()) visit(isa);
  }
}

void on_threads(size_t count, FunctionRef<void(size_t)> body) {
  std::vector<std::exception_ptr> failures(count);
  std::vector<std::thread> threads;
  for (size_t index = 0; index < count; ++index) {
    threads.emplace_back([&, index] {
      try {
        body(index);
      } catch (...) {
        failures[index] = std::current_exception();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

void on_workers(size_t count, FunctionRef<void(Communicator&)> body) {
  Meeting meeting{std::vector<std::vector<Message>>(count), std::vector<uint8_t>(count),
                  std::barrier<>(static_cast<ptrdiff_t>(count))};
  on_threads(count, [&](size_t rank) {
    Worker worker(meeting, rank);
    body(worker);
  });
}

ScratchFolder::ScratchFolder() {
  std::string pattern = fs::temp_directory_path() / "sapwood-test-XXXXXX";
  CHECK(mkdtemp(pattern.data()) != nullptr);
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path ScratchFolder::write(const std::string& name, const std::string& contents) const {
  const fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  CHECK((std::ofstream(file) << contents).good());
  return file;
}

size_t ScratchFolder::entries() const {
  return static_cast<size_t>(std::distance(fs::directory_iterator(path_), {}));
}

ScopedVariable::ScopedVariable(const char* name, const char* value) : name_(name) {
  if (const char* earlier = std::getenv(name)) earlier_ = earlier;
  set_variable(name, value);
}

ScopedVariable::~ScopedVariable() { set_variable(name_, earlier_ ? earlier_->c_str() : nullptr); }

bool succeeds_in_child(FunctionRef<void()> body) {
  std::fflush(stdout);
  const pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    alarm(120);  // turns a hang into a failure
    try {
      body();
    } catch (...) {
      _exit(1);
    }
    _exit(0);
  }
  int status = 0;
  return waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

}  // namespace sapwood::test
