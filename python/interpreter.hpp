// Running the core as a guest of the interpreter: without its lock, and open to Ctrl-C.
#pragma once

#include <optional>

#include "base/context.hpp"
#include "base/function_ref.hpp"
#include "bindings.hpp"

namespace sapwood::python {

// Makes a call to Python's C API that may wait for the interpreter's lock. An exiting interpreter
// ends a daemon thread there by unwinding it, which would run our destructors without the lock and
// crash the process. Such a thread sleeps for good instead. `call` must not throw.
void call_or_park(FunctionRef<void()> call);

// Releases the interpreter's lock for a scope. Unlike pybind11's guard, it survives a daemon thread
// coming back while the interpreter exits.
class Unlocked {
 public:
  Unlocked() : state_(PyEval_SaveThread()) {}
  Unlocked(const Unlocked&) = delete;
  ~Unlocked();

 private:
  PyThreadState* state_;
};

// Takes the lock for a scope, in the same way.
class Locked {
 public:
  Locked() {
    call_or_park([&] { lock_.emplace(); });
  }

 private:
  std::optional<py::gil_scoped_acquire> lock_;
};

// The result of a C API call that runs Python code. It is null at the end of an iterator.
py::object owned(FunctionRef<PyObject*()> call);

// Calls a Python function in that way.
template <class... Arguments>
py::object call(py::handle function, Arguments&&... arguments) {
  const py::tuple packed = py::make_tuple(std::forward<Arguments>(arguments)...);
  return owned([&] { return PyObject_CallObject(function.ptr(), packed.ptr()); });
}

// The shortcuts of every later call. Only tests and benchmarks set them.
void set_shortcuts(bool prefetch, bool sparsity, bool bundling, size_t block_rows);

// For benchmarks/many_cores.py. Calls between these two, on one thread, use a LoopSimulator.
void start_simulating_loops();
py::dict stop_simulating_loops();

// Call this once, on import.
void note_main_thread();

// On the main thread, a context with these options raises whatever a signal handler raises.
Context::Options context_options(std::optional<int64_t> n_jobs, Communicator* workers = nullptr);

}  // namespace sapwood::python
