// A sapwood.data.Workers as the core's communicator.
#pragma once

#include "interpreter.hpp"

namespace sapwood::python {

// It is made and destroyed with the interpreter's lock, and used without.
class PythonWorkers final : public Communicator {
 public:
  explicit PythonWorkers(py::object workers)
      : workers_(std::move(workers)),
        rank_(workers_.attr("rank").cast<size_t>()),
        size_(workers_.attr("size").cast<size_t>()) {}

  size_t rank() const override { return rank_; }
  size_t size() const override { return size_; }

  std::vector<Message> exchange(std::vector<Message> messages) override {
    const Locked locked;
    py::list sent;
    for (Message& message : messages) sent.append(py::bytes(std::exchange(message, {})));
    return owned([&] { return PyObject_CallMethod(workers_.ptr(), "exchange", "O", sent.ptr()); })
        .cast<std::vector<Message>>();
  }

 private:
  py::object workers_;
  size_t rank_, size_;
};

}  // namespace sapwood::python
