// What tests need of the machine: instruction sets, threads, workers and a scratch folder.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/context.hpp"

namespace sapwood::test {

// Calls visit for every instruction set that this CPU supports.
void for_each_isa(FunctionRef<void(Isa)> visit);

// Calls body(index) on `count` threads at once, and rethrows any failure.
void on_threads(size_t count, FunctionRef<void(size_t)> body);

// As on_threads, with each thread a worker of one fit. Workers whose calls differ get an error.
void on_workers(size_t count, FunctionRef<void(Communicator&)> body);

// A new folder, removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path write(const std::string& name, const std::string& contents) const;
  size_t entries() const;

 private:
  std::filesystem::path path_;
};

// Sets an environment variable, or unsets it if `value` is null, while it lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value);
  ScopedVariable(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  const char* name_;
  std::optional<std::string> earlier_;
};

// Runs `body` in a forked child, and returns whether it finished without throwing.
bool succeeds_in_child(FunctionRef<void()> body);

}  // namespace sapwood::test
