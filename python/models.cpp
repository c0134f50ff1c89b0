// sapwood._core.Model: loading, saving, and reading a model's contents.
#include "models.hpp"

#include "interpreter.hpp"
#include "model/file.hpp"
#include "serve/inputs.hpp"
#include "tables.hpp"
#include "train/calibration.hpp"
#include "tree_arrays.hpp"

// After pybind11 itself.
#include <pybind11/stl/filesystem.h>

namespace sapwood::python {
namespace {

// None for a model of parts, which may read any column.
std::optional<py::array> used_columns(const Predictor& self) {
  if (!self.model().parts.empty()) return std::nullopt;
  return array_of(input_columns_of(self.model(), used_features(self.model())));
}

std::vector<double> origins(const Predictor& self) { return origins_in(self.model().schema); }

// The derived columns' names, given names for the input columns.
std::vector<std::string> derived_names(const Predictor& self,
                                       const std::vector<std::string>& names) {
  Schema schema;
  for (size_t i = 0; i < self.model().schema.features.size(); ++i)
    schema.features.push_back({names.at(i)});
  schema = self.model().derived.appended_to(std::move(schema));
  std::vector<std::string> derived;
  for (size_t i = names.size(); i < schema.features.size(); ++i) derived.push_back(schema.name(i));
  return derived;
}

std::vector<std::unique_ptr<Predictor>> parts(const Predictor& self) {
  std::vector<std::unique_ptr<Predictor>> all;
  for (const Part& part : self.model().parts)
    all.push_back(std::make_unique<Predictor>(part.model));
  return all;
}

std::unique_ptr<Predictor> predictor_or_none(const FrozenModel& model) {
  return model ? std::make_unique<Predictor>(model) : nullptr;
}

const Calibration& calibration_of(const Predictor& self, bool known) {
  return known ? self.model().known_calibration : self.model().calibration;
}

py::list error_bands(const Predictor& self, bool known) {
  py::list bands;
  for (const auto& [output, top, errors, shares] : calibration_of(self, known).bands)
    bands.append(py::make_tuple(output, top, errors, shares));
  return bands;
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
  ModelClass model(module, "Model");
  model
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
      .def("findings", getter(&Model::findings))
      .def("schema", [](const Predictor& self) { return fields_of(self.model().schema); })
      .def("used_columns", used_columns)
      .def("empty_columns", [](const Predictor& self) { return empty_columns(self.model()); })
      .def("origins", origins)
      .def("derived_names", derived_names)
      .def("calibration", error_bands, py::arg("known") = false)
      .def("error_scale",
           [](const Predictor& self, bool known) {
             return predictor_or_none(calibration_of(self, known).scale);
           })
      .def("known_id_indicator",
           [](const Predictor& self) {
             return predictor_or_none(train::known_id_indicator(self.model()));
           })
      .def("classes", [](const Predictor& self) { return fields_of(self.model().classes); })
      .def("base_scores", getter(&Model::base_scores))
      .def("tree",
           [](const Predictor& self, size_t i) { return arrays_of(self.model().trees.at(i)); })
      .def("assembly", [](const Predictor& self) { return assembly_of(self.model()); })
      .def("trees", [](const Predictor& self) { return self.trees(); })
      .def("trees_per_round", [](const Predictor& self) { return self.model().trees_per_round(); })
      .def("tree_weights", getter(&Model::tree_weights))
      .def("slopes", getter(&Model::slopes))
      .def("parts", parts)
      .def("in_preorder",
           [](const Predictor& self, const Contiguous<int32_t>& leaves) {
             return in_preorder(self.model(), leaves);
           })
      .def("preorder_numbers", [](const Predictor& self) { return preorder_numbers(self.model()); })
      .def("feature_gains", [](const Predictor& self) { return feature_gains(self.model()); });
  bind_model_builders(model);
  bind_prediction(module, model);
}

}  // namespace sapwood::python
