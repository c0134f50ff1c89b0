// sapwood._core.Explainer: SHAP values of a model.
#include "serve/shap.hpp"

#include "base/buffer.hpp"
#include "interpreter.hpp"
#include "learn/device.hpp"
#include "serve/predictor.hpp"
#include "serve/shap_terms.hpp"
#include "tables.hpp"

namespace sapwood::python {
namespace {

std::unique_ptr<Explainer> make(const Predictor& model, std::optional<int64_t> n_jobs) {
  Context context(context_options(n_jobs));
  const Unlocked unlocked;
  return std::make_unique<Explainer>(context, model.frozen());
}

std::vector<TableView> views_of(const std::vector<const Batch*>& batches) {
  std::vector<TableView> views;
  for (const Batch* batch : batches) views.push_back(batch->view);
  return views;
}

void values(const Explainer& self, const Batch& batch, Contiguous<double> out,
            std::optional<int64_t> n_jobs, const std::vector<const Batch*>& background) {
  Context context(context_options(n_jobs));
  const std::vector<TableView> views = views_of(background);
  const auto places = writable_span_of(out);
  const Unlocked unlocked;
  self.values(context, batch.view, views, places);
}

void interactions(const Explainer& self, const Batch& batch, Contiguous<double> out,
                  std::optional<int64_t> n_jobs) {
  Context context(context_options(n_jobs));
  const auto places = writable_span_of(out);
  const Unlocked unlocked;
  self.interactions(context, batch.view, places);
}

void explain_on(const Explainer& self, const Batch& batch, const py::object& out, Device& device,
                const std::vector<const Batch*>& background, bool with_interactions) {
  Context context(context_options(1));
  const std::vector<TableView> views = views_of(background);
  const auto places = device_span_of<double>(out);
  const Unlocked unlocked;
  const auto explain = [&](const DeviceShapJob& job) { device.explain(job); };
  self.on_gpu(context, explain, batch.view, views, with_interactions, places);
}

py::tuple term_shares(const Predictor& model, const Batch& batch, Contiguous<double> values) {
  Context context(context_options(1));
  const auto places = writable_span_of(values);
  const TermShares found =
      (Unlocked(), share_among_terms(context, model.model(), batch.view, places));
  return py::make_tuple(array_of(found.rows), array_of(found.terms), array_of(found.values));
}

}  // namespace

void bind_shap(py::module_& module) {
  module.def("require_memory", require_memory);
  module.def("is_additive", [](const Predictor& model) { return is_additive(model.model()); });
  module.def(
      "expected_scores", [](const Predictor& model) { return expected_scores(model.model()); },
      py::call_guard<Unlocked>());
  module.def("share_among_terms", term_shares, py::arg("model"), py::arg("batch"),
             py::arg("values").noconvert());
  module.def("term_names", [](const Predictor& model, const Contiguous<uint64_t>& terms) {
    return term_names(model.model(), span_of(terms));
  });
  py::class_<Explainer>(module, "Explainer")
      .def(py::init(&make))
      .def("runs_on_gpu", &Explainer::runs_on_gpu)
      .def("explain_on", explain_on)
      .def("values", values, py::arg("batch"), py::arg("out").noconvert(), py::arg("n_jobs"),
           py::arg("background"))
      .def("interactions", interactions, py::arg("batch"), py::arg("out").noconvert(),
           py::arg("n_jobs"));
}

}  // namespace sapwood::python
