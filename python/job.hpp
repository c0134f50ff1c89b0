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

  // Adds to a model's findings what only Python knows: the columns that the caller named.
  Model with_findings(Model model) const;

 private:
  py::list owners_;
  PythonWorkers workers_, tree_workers_;
  Context context_;
  train::Job job_;
  Parameters findings_;
};

}  // namespace sapwood::python
