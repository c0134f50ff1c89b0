// The methods of sapwood._core.Model that predict, on the CPU or a GPU.
#include "interpreter.hpp"
#include "learn/device.hpp"
#include "models.hpp"
#include "serve/features.hpp"
#include "serve/flatten.hpp"
#include "serve/options.hpp"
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

PredictOptions options_of(const Model& model, std::pair<size_t, size_t> rounds,
                          std::span<const double> start, double margin, size_t margin_period) {
  const size_t trees = model.trees_per_round();
  return {{rounds.first * trees, rounds.second * trees}, start, margin, margin_period * trees};
}

void predict_rounds(const Predictor& self, const Batch& batch, Contiguous<double> out,
                    std::optional<int64_t> n_jobs, bool raw, std::pair<size_t, size_t> rounds,
                    const Contiguous<double>& start, double margin, size_t margin_period) {
  Context context(context_options(n_jobs));
  const auto options = options_of(self.model(), rounds, span_of(start), margin, margin_period);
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

Contiguous<double> derived_values(const Predictor& self, const Batch& batch,
                                  std::optional<int64_t> n_jobs) {
  Context context(context_options(n_jobs));
  Contiguous<double> out(std::vector{self.model().derived.size(), batch.view.rows});
  const auto values = writable_span_of(out);
  Unlocked(), read_derived_columns(context, self.model(), batch.view, values);
  return out;
}

// sapwood._core.DeviceModel, a copy on the GPU that was current. It has the predicting methods of
// Model, for CuPy arrays. They take `n_jobs` only so that a caller can treat the two alike.
class DeviceModel {
 public:
  DeviceModel(const Predictor& host, Device& device)
      : model_(host.frozen()), predictor_(device.make_predictor(model_, flatten(*model_))) {}

  void predict(const Batch& batch, const py::object& out, std::optional<int64_t>, bool raw) const {
    run(batch, out, raw, {});
  }

  void predict_rounds(const Batch& batch, const py::object& out, std::optional<int64_t>, bool raw,
                      std::pair<size_t, size_t> rounds, const py::object& start, double margin,
                      size_t margin_period) const {
    run(batch, out, raw,
        options_of(*model_, rounds, device_span_of<double>(start), margin, margin_period));
  }

  void apply(const Batch& batch, const py::object& out, std::optional<int64_t>) const {
    const auto leaves = device_span_of<NodeId>(out);
    const Unlocked unlocked;
    predictor_->apply(batch.view, leaves);
  }

 private:
  void run(const Batch& batch, const py::object& out, bool raw,
           const PredictOptions& options) const {
    const auto values = device_span_of<double>(out);
    const Unlocked unlocked;
    const Link link = raw ? Link::kIdentity : model_->link;
    const Range trees = checked_trees(*model_, batch.view.rows, options);
    predictor_->predict(
        batch.view, {link, trees, options.start, options.margin, options.margin_period}, values);
  }

  FrozenModel model_;
  std::unique_ptr<DevicePredictor> predictor_;
};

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
  py::class_<DeviceModel>(module, "DeviceModel")
      .def(py::init([](const Predictor& host, Device& device) {
        const Unlocked unlocked;
        return std::make_unique<DeviceModel>(host, device);
      }))
      .def("predict", &DeviceModel::predict)
      .def("predict_rounds", &DeviceModel::predict_rounds)
      .def("apply", &DeviceModel::apply);
  model.def("width", [](const Predictor& self, bool raw) { return self.width(output_of(raw)); })
      .def("predict", predict, py::arg("batch"), py::arg("out").noconvert(), py::arg("n_jobs"),
           py::arg("raw"))
      .def("predict_rounds", predict_rounds)
      .def("apply", apply, py::arg("batch"), py::arg("out").noconvert(), py::arg("n_jobs"))
      .def("derived_values", derived_values)
      .def("arrivals", arrivals)
      .def("row_scorer", row_scorer);
}

}  // namespace sapwood::python
