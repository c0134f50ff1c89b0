// sapwood._core, and the Python exception for each of the core's.
#include <filesystem>

#include "base/cpu_count.hpp"
#include "base/files.hpp"
#include "interpreter.hpp"
#include "time_text.hpp"

// After pybind11 itself.
#include <pybind11/stl/filesystem.h>

namespace sapwood::python {
namespace {

// pybind11 already maps InvalidInput to ValueError, and OutOfMemory to MemoryError.
void translate(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::filesystem::filesystem_error& error) {
    errno = error.code().value();
    PyErr_SetFromErrnoWithFilename(PyExc_OSError, error.path1().c_str());
  }
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  py::register_local_exception_translator(translate);
  note_main_thread();
  module.def("thread_count", &thread_count);
  module.def("instruction_set", [] { return name_of(chosen_isa()); });
  module.def("set_shortcuts", set_shortcuts, py::kw_only(), py::arg("prefetch") = true,
             py::arg("sparsity") = true, py::arg("bundling") = true, py::arg("block_rows") = 0);
  module.def("start_simulating_loops", start_simulating_loops);
  module.def("stop_simulating_loops", stop_simulating_loops);
  module.def("measure_barrier", measure_barrier);
  py::class_<AtomicFile>(module, "AtomicFile")
      .def(py::init<std::filesystem::path>())
      .def("fileno", &AtomicFile::descriptor)
      .def("commit", &AtomicFile::commit, py::call_guard<Unlocked>())
      .def("discard", &AtomicFile::discard);
  bind_tables(module);
  bind_time_text(module);
  bind_models(module);
  bind_datasets(module);
  bind_losses(module);
  bind_training_sets(module);
  bind_training(module);
  bind_shap(module);
}

}  // namespace sapwood::python
