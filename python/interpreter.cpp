#include "interpreter.hpp"

#include <unistd.h>

#include <chrono>

#include "base/cpu_count.hpp"

namespace sapwood::python {
namespace {

using Clock = std::chrono::steady_clock;

// Taking the lock can mean waiting for another Python thread, so it is done seldom.
constexpr auto kSignalInterval = std::chrono::milliseconds(100);

unsigned long main_thread = 0;
Shortcuts shortcuts;
LoopSimulator simulator;
bool simulates = false;

}  // namespace

void call_or_park(FunctionRef<void()> call) {
  try {
    call();
  } catch (...) {
    for (;;) pause();
  }
}

Unlocked::~Unlocked() {
  call_or_park([&] { PyEval_RestoreThread(state_); });
}

py::object owned(FunctionRef<PyObject*()> call) {
  PyObject* result = nullptr;
  call_or_park([&] { result = call(); });
  if (result == nullptr && PyErr_Occurred()) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

void set_shortcuts(bool prefetch, bool sparsity, bool bundling, size_t block_rows) {
  shortcuts = {prefetch, sparsity, bundling, block_rows};
}

void start_simulating_loops() { simulator = {}, simulates = true; }

py::dict stop_simulating_loops() {
  simulates = false;
  py::dict found;
  for (const auto& [phase, totals] : simulator.by_phase())
    found[py::str(phase)] = py::make_tuple(totals.work, totals.critical_path, totals.loops);
  return found;
}

void note_main_thread() {
  main_thread =
      py::module_::import("threading").attr("main_thread")().attr("ident").cast<unsigned long>();
}

Context::Options context_options(std::optional<int64_t> n_jobs, Communicator* workers) {
  Context::Options options{.threads = thread_count(n_jobs),
                           .communicator = workers,
                           .shortcuts = shortcuts,
                           .simulator = simulates ? &simulator : nullptr};
  if (PyThread_get_thread_ident() != main_thread) return options;
  options.poll = [due = Clock::now() + kSignalInterval]() mutable {
    if (Clock::now() < due) return;
    const py::gil_scoped_acquire locked;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    due = Clock::now() + kSignalInterval;
  };
  return options;
}

}  // namespace sapwood::python
