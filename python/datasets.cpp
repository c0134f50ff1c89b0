// sapwood._core.Dataset: a table's bins, with what is known of its rows.
#include "base/files.hpp"
#include "interpreter.hpp"
#include "serve/predictor.hpp"
#include "table/empty_columns.hpp"
#include "tables.hpp"
#include "train/binned_dataset.hpp"
#include "training_set.hpp"

// After pybind11 itself.
#include <pybind11/stl/filesystem.h>

namespace sapwood::python {
namespace {

// Each one's name, labels, type and values.
using VectorFields =
    std::vector<std::tuple<std::string, std::vector<std::string>, std::string, Contiguous<double>>>;

// The folders, and the bytes of memory.
using CacheFields = std::pair<std::vector<std::filesystem::path>, size_t>;

// What the transforms may learn from. It borrows the vectors.
train::TrainingSet set_of(const py::object& reader, const VectorFields& vectors) {
  train::TrainingSet set{"X", to_table(reader), nullptr, {}};
  for (const auto& [name, labels, type, array] : vectors) {
    const train::SharedArray<double> values(span_of(array));
    const auto ranks = [&] { return std::vector<uint32_t>(values.begin(), values.end()); };
    if (name == "y") set.targets.push_back({name, values, {labels, labels.empty() ? "" : type}});
    if (name == "sample_weight") set.weights = values;
    if (name == "offset") set.offsets.push_back(values);
    if (name == "qid") set.queries = ranks();
    if (name == "groups") set.groups = ranks();
    if (name == "time") set.time = ranks();
  }
  return set;
}

// With a cache, the caller keeps the vectors.
Dataset bin(Parameters given, const py::object& reader, const VectorFields& vectors,
            const Dataset* reference, const Predictor* earlier, std::optional<int64_t> n_jobs,
            const std::optional<CacheFields>& cache) {
  Context context(context_options(n_jobs));
  const train::TrainingSet set = set_of(reader, vectors);
  const train::DatasetRequest request{
      std::move(given), reference, earlier ? &earlier->model() : nullptr,
      cache ? CacheOptions{cache->first, cache->second} : CacheOptions{}};
  Dataset dataset = (Unlocked(), train::make_dataset(context, set, request));
  if (cache) return dataset;
  for (const auto& [name, labels, type, values] : vectors) {
    dataset.vectors.push_back(
        {name, {labels, type}, {values.data(), values.data() + values.size()}});
  }
  return dataset;
}

Schema inputs_of(const Dataset& self) { return without_derived(self.binning->schema); }

bool has_transforms_of(const Dataset& self, const Predictor& fitted) {
  return std::ranges::all_of(fitted.model().derived.transforms(), [&](const Transform& each) {
    return !is_input_transform(each) || std::ranges::count(self.derived.transforms(), each) > 0;
  });
}

VectorFields vectors_of(const Dataset& self) {
  VectorFields fields;
  for (const auto& [name, labels, values] : self.vectors)
    fields.emplace_back(name, labels.labels, labels.type, array_of(values));
  return fields;
}

}  // namespace

void bind_datasets(py::module_& module) {
  using Path = std::filesystem::path;
  py::class_<Dataset>(module, "Dataset")
      .def(py::init(&bin))
      .def_static("from_bytes",
                  [](std::string_view bytes) {
                    Context context(context_options(1));
                    return dataset_from_bytes(context, bytes);
                  })
      .def_static("load",
                  [](const Path& path) {
                    Context context(context_options(1));
                    const Unlocked unlocked;
                    return load_dataset(context, path);
                  })
      .def("to_bytes", [](const Dataset& self) { return py::bytes(to_bytes(self)); })
      .def(
          "save",
          [](const Dataset& self, const Path& path) {
            write_file_atomically(path, to_bytes(self));
          },
          py::call_guard<Unlocked>())
      .def_property_readonly("rows", [](const Dataset& self) { return self.table->rows(); })
      .def_readwrite("named_columns", &Dataset::named_columns)
      .def("settings", [](const Dataset& self) { return self.settings; })
      .def("empty_columns", [](const Dataset& self) { return empty_columns(inputs_of(self)); })
      .def("schema", [](const Dataset& self) { return fields_of(inputs_of(self)); })
      .def("origins", [](const Dataset& self) { return origins_in(inputs_of(self)); })
      .def("has_transforms_of", has_transforms_of)
      .def("vectors", vectors_of);
}

}  // namespace sapwood::python
