// The methods of sapwood._core.Model that predict, on the CPU or a GPU.
#include "interpreter.hpp"
#include "learn/device.hpp"
#include "models.hpp"
#include "serve/row_scorer.hpp"
#include "tables.hpp"

// After pybind11 itself.
#include <pybind11/stl/filesystem.h>

namespace sapwood::python {
namespace {

Output output_of(bool raw) { return raw ? Output::kRawScores : Output::kLinked; }

void predict(const Predictor& self, const Batch& batch, Contiguous<double> out,
             std::optional<int64_t> n_jobs, bool raw) {
  Context context(context_options(n_jobs));
  const auto values = writable_span_of(out);
  const Unlocked unlocked;
  self.predict(context, batch.view, output_of(raw), values);
}

void predict_rounds(const Predictor& self, const Batch& batch, Contiguous<double> out,
                    std::optional<int64_t> n_jobs, bool raw, std::pair<size_t, size_t> rounds,
                    const Contiguous<double>& start, double margin, size_t margin_period) {
  Context context(context_options(n_jobs));
  const size_t outputs = self.model().outputs();
  const PredictOptions options{{rounds.first * outputs, rounds.second * outputs},
                               span_of(start),
                               margin,
                               margin_period * outputs};
  const auto values = writable_span_of(out);
  const Unlocked unlocked;
  self.predict(context, batch.view, output_of(raw), values, options);
}

void apply(const Predictor& self, const Batch& batch, Contiguous<NodeId> out,
           std::optional<int64_t> n_jobs) {
  Context context(context_options(n_jobs));
  const auto leaves = writable_span_of(out);
  const Unlocked unlocked;
  self.apply(context, batch.view, leaves);
}

py::tuple arrivals(const Predictor& self, const Batch& batch, std::optional<int64_t> n_jobs) {
  Context context(context_options(n_jobs));
  const std::vector<Arrival> all = [&] {
    const Unlocked unlocked;
    return self.arrivals(context, batch.view);
  }();
  return py::make_tuple(array_of(all, &Arrival::row), array_of(all, &Arrival::node),
                        array_of(all, &Arrival::share));
}

void predict_on(const Predictor& self, const Batch& batch, const py::object& out, Device& device,
                bool raw) {
  const auto values = device_span_of<double>(out);
  const Unlocked unlocked;
  device.predict(self.model(), batch.view, !raw, values);
}

void apply_on(const Predictor& self, const Batch& batch, const py::object& out, Device& device) {
  const auto leaves = device_span_of<NodeId>(out);
  const Unlocked unlocked;
  device.apply(self.model(), batch.view, leaves);
}

// For the Cython modules.
py::capsule row_scorer(const Predictor& self) {
  const RowScorer* scorer = [&] {
    const Unlocked unlocked;
    return new RowScorer(self.frozen());
  }();
  return {scorer, "sapwood.RowScorer", [](void* own) { delete static_cast<RowScorer*>(own); }};
}

}  // namespace

void bind_prediction(py::module_& module, ModelClass& model) {
  py::class_<Device>(module, "Device")
      .def("current_gpu", &Device::current_gpu)
      .def("set_current_gpu", &Device::set_current_gpu, py::call_guard<Unlocked>());
  module.def("open_device", open_device, py::return_value_policy::reference,
             py::call_guard<Unlocked>());
  model.def("width", [](const Predictor& self, bool raw) { return self.width(output_of(raw)); })
      .def("predict", predict, py::arg("batch"), py::arg("out").noconvert(), py::arg("n_jobs"),
           py::arg("raw"))
      .def("predict_rounds", predict_rounds)
      .def("predict_on", predict_on)
      .def("apply", apply, py::arg("batch"), py::arg("out").noconvert(), py::arg("n_jobs"))
      .def("apply_on", apply_on)
      .def("arrivals", arrivals)
      .def("row_scorer", row_scorer);
}

}  // namespace sapwood::python
