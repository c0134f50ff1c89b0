// A sapwood._training.Job, as the training layer takes it.
#pragma once

#include "train/job.hpp"
#include "workers.hpp"

namespace sapwood::python {

// It keeps alive all that the job borrows, and so must outlive the fit. It is made and destroyed
// with the interpreter's lock.
class PythonJob {
 public:
  explicit PythonJob(const py::object& described);
  PythonJob(const PythonJob&) = delete;

  Context& context() { return context_; }
  train::Job take() { return std::move(job_); }

 private:
  py::list owners_;
  PythonWorkers workers_, tree_workers_;
  Context context_;
  train::Job job_;
};

}  // namespace sapwood::python
