// sapwood._core.Model: a frozen model with its predictor.
#include "base/error.hpp"
#include "calibration.hpp"
#include "interpreter.hpp"
#include "learn/device.hpp"
#include "model/file.hpp"
#include "serve/inputs.hpp"
#include "serve/predictor.hpp"
#include "serve/row_scorer.hpp"
#include "tables.hpp"
#include "tree_arrays.hpp"

// After pybind11 itself.
#include <pybind11/stl/filesystem.h>

namespace sapwood::python {
namespace {

Output output_of(bool raw) { return raw ? Output::kRawScores : Output::kLinked; }

// None for a model of parts, which may read any.
std::optional<py::array> used_columns(const Predictor& self) {
  if (!self.model().parts.empty()) return std::nullopt;
  return array_of(columns_behind(self.model(), used_features(self.model())));
}

void predict(const Predictor& self, const Batch& batch, Contiguous<double> out,
             std::optional<int64_t> n_jobs, bool raw) {
  Context context(context_options(n_jobs));
  const auto values = writable_span_of(out);
  const Unlocked unlocked;
  self.predict(context, batch.view, output_of(raw), values);
}

void predict_stretch(const Predictor& self, const Batch& batch, Contiguous<double> out,
                     std::optional<int64_t> n_jobs, bool raw, std::pair<size_t, size_t> rounds,
                     const Contiguous<double>& start, double margin, size_t rounds_per_look) {
  Context context(context_options(n_jobs));
  const size_t outputs = self.model().outputs();
  const Stretch stretch{{rounds.first * outputs, rounds.second * outputs},
                        span_of(start),
                        margin,
                        rounds_per_look * outputs};
  const auto values = writable_span_of(out);
  const Unlocked unlocked;
  self.predict(context, batch.view, output_of(raw), values, stretch);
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

std::vector<double> origins(const Predictor& self) { return origins_in(self.model().schema); }

// A contiguous CuPy array of T.
template <class T>
std::span<T> device_span_of(const py::object& array) {
  return {static_cast<T*>(device_address(array)), array.attr("nbytes").cast<size_t>() / sizeof(T)};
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

using Indices = std::vector<uint32_t>;

// Each part's model, inputs, window offsets and pools.
using PartFields = std::vector<std::tuple<const Predictor*, Indices, Indices, Indices>>;

std::unique_ptr<Predictor> of_parts(std::string family, Parameters settings, SchemaFields schema,
                                    ClassFields classes, const PartFields& parts, uint32_t averaged,
                                    History history) {
  Model model =
      to_outline(std::move(family), std::move(settings), std::move(schema), std::move(classes));
  size_t outputs = 0;
  for (const auto& [part, inputs, offsets, pools] : parts) {
    model.parts.push_back({part->frozen(), inputs, {offsets, pools}});
    outputs = model.parts.back().width() + (averaged > 0 ? 0 : outputs);
  }
  model.averaged_parts = averaged;
  model.base_scores.resize(outputs);
  model.history = std::move(history);
  return std::make_unique<Predictor>(freeze(std::move(model)));
}

std::unique_ptr<Predictor> linear(Parameters settings, SchemaFields schema, ClassFields classes,
                                  std::vector<double> intercepts, std::vector<double> slopes) {
  Model model = to_outline("linear", std::move(settings), std::move(schema), std::move(classes));
  if (!model.classes.empty())
    model.link = intercepts.size() == 1 ? Link::kLogistic : Link::kSoftmax;
  model.base_scores = std::move(intercepts);
  model.slopes = std::move(slopes);
  return std::make_unique<Predictor>(freeze(std::move(model)));
}

std::unique_ptr<Predictor> of_trees(std::string family, Parameters settings, SchemaFields schema,
                                    ClassFields classes, const py::iterable& trees,
                                    const py::dict& more) {
  Model model =
      to_outline(std::move(family), std::move(settings), std::move(schema), std::move(classes));
  uint8_t link = 0, blend = 0;
  read_item(more, "link", link);
  read_item(more, "blend", blend);
  if (Link(link) > kLastLink || Blend(blend) > kLastBlend) fail("there is no such link or blend.");
  model.link = Link(link);
  model.blend = Blend(blend);
  read_item(more, "base_scores", model.base_scores);
  read_item(more, "tree_weights", model.tree_weights);
  read_item(more, "slopes", model.slopes);
  read_item(more, "history", model.history);
  for (const py::handle arrays : trees)
    model.trees.push_back(binary_tree_of(arrays.cast<py::dict>(), model.schema));
  return std::make_unique<Predictor>(freeze(std::move(model)));
}

std::unique_ptr<Predictor> calibrated(const Predictor& self, const BandFields& bands) {
  Model model = self.model();
  model.calibration = to_calibration(bands);
  return std::make_unique<Predictor>(freeze(std::move(model)));
}

// The rows that the model's statistics came from, or 0 if it has none.
double counted_rows(const Predictor& self) {
  if (self.model().statistics.empty()) return 0;
  const Statistics& own = self.model().statistics[0];
  double rows = 0;
  for (size_t cell = 0; cell < own.cells(); ++cell) rows += own.figures[cell * own.width()];
  return rows;
}

// With the given names for the columns.
std::vector<std::string> figure_names(const Predictor& self,
                                      const std::vector<std::string>& names) {
  Schema schema;
  for (size_t i = 0; i < self.model().schema.features.size(); ++i)
    schema.features.push_back({names.at(i)});
  schema = with_figures(std::move(schema), self.model().statistics);
  std::vector<std::string> figures;
  for (size_t i = names.size(); i < schema.features.size(); ++i) figures.push_back(schema.name(i));
  return figures;
}

std::vector<std::unique_ptr<Predictor>> parts(const Predictor& self) {
  std::vector<std::unique_ptr<Predictor>> all;
  for (const Part& part : self.model().parts)
    all.push_back(std::make_unique<Predictor>(part.model));
  return all;
}

// For the Cython modules.
py::capsule row_scorer(const Predictor& self) {
  const RowScorer* scorer = [&] {
    const Unlocked unlocked;
    return new RowScorer(self.frozen());
  }();
  return {scorer, "sapwood.RowScorer", [](void* own) { delete static_cast<RowScorer*>(own); }};
}

template <class Field>
auto getter(Field Model::* field) {
  return [field](const Predictor& self) { return self.model().*field; };
}

}  // namespace

void bind_models(py::module_& module) {
  module.attr("FIRST_FORMAT_SETTING") = kFirstFormatSetting;
  using Path = std::filesystem::path;
  const py::call_guard<Unlocked> unlocked;
  py::class_<Device>(module, "Device");
  module.def("open_device", open_device, py::return_value_policy::reference, unlocked);
  py::class_<Predictor>(module, "Model")
      .def_static(
          "from_bytes",
          [](std::string_view bytes) { return std::make_unique<Predictor>(from_bytes(bytes)); })
      .def_static(
          "load", [](const Path& path) { return std::make_unique<Predictor>(load(path)); },
          unlocked)
      .def("to_bytes", [](const Predictor& self) { return py::bytes(to_bytes(self.model())); })
      .def(
          "save", [](const Predictor& self, const Path& path) { save(self.model(), path); },
          unlocked)
      .def("family", getter(&Model::family))
      .def("settings", getter(&Model::settings))
      .def("history", getter(&Model::history))
      .def("schema", [](const Predictor& self) { return fields_of(self.model().schema); })
      .def("used_columns", used_columns)
      .def("empty_columns", [](const Predictor& self) { return empty_columns(self.model()); })
      .def("origins", origins)
      .def("counted_rows", counted_rows)
      .def("figure_names", figure_names)
      .def("calibration", [](const Predictor& self) { return fields_of(self.model().calibration); })
      .def("calibrated", calibrated)
      .def("classes", [](const Predictor& self) { return fields_of(self.model().classes); })
      .def("base_scores", getter(&Model::base_scores))
      .def("tree",
           [](const Predictor& self, size_t i) { return arrays_of(self.model().trees.at(i)); })
      .def("assembly", [](const Predictor& self) { return assembly_of(self.model()); })
      .def("row_scorer", row_scorer)
      .def("arrivals", arrivals)
      .def("trees", [](const Predictor& self) { return self.trees(); })
      .def("tree_weights", getter(&Model::tree_weights))
      .def("slopes", getter(&Model::slopes))
      .def("parts", parts)
      .def("in_preorder",
           [](const Predictor& self, const Contiguous<int32_t>& leaves) {
             return in_preorder(self.model(), leaves);
           })
      .def_static("of_parts", of_parts)
      .def_static("of_trees", of_trees)
      .def_static("linear", linear)
      .def("feature_gains", [](const Predictor& self) { return feature_gains(self.model()); })
      .def("width", [](const Predictor& self, bool raw) { return self.width(output_of(raw)); })
      .def("predict", predict, py::arg("batch"), py::arg("out").noconvert(), py::arg("n_jobs"),
           py::arg("raw"))
      .def("predict_stretch", predict_stretch)
      .def("predict_on", predict_on)
      .def("apply_on", apply_on)
      .def("apply", apply, py::arg("batch"), py::arg("out").noconvert(), py::arg("n_jobs"));
}

}  // namespace sapwood::python
