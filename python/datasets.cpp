// sapwood._core.Dataset: a table's bins, with what is known of its rows.
#include "base/files.hpp"
#include "interpreter.hpp"
#include "learn/boost_settings.hpp"
#include "learn/dataset.hpp"
#include "table/empty_columns.hpp"
#include "tables.hpp"

// After pybind11 itself.
#include <pybind11/stl/filesystem.h>

namespace sapwood::python {
namespace {

// Each one's name, labels, type and values.
using VectorFields =
    std::vector<std::tuple<std::string, std::vector<std::string>, std::string, Contiguous<double>>>;

// The folders, and the bytes of memory.
using CacheFields = std::pair<std::vector<std::filesystem::path>, size_t>;

Dataset bin(Parameters given, SchemaFields schema, const py::object& table,
            const VectorFields& vectors, const Dataset* reference, std::optional<int64_t> n_jobs,
            const std::optional<CacheFields>& cache) {
  Context context(context_options(n_jobs));
  PythonSource source(table);
  ParameterReader in(reference ? reference->settings : given);
  const BinOptions options = read_bin_options(in);
  Dataset dataset{in.finish(), {}, {}, {}};
  for (const auto& [name, labels, type, values] : vectors) {
    dataset.vectors.push_back(
        {name, {labels, type}, {values.data(), values.data() + values.size()}});
  }
  const Unlocked unlocked;
  dataset.binning = reference ? reference->binning : nullptr;
  if (!reference) {
    Binning binning = choose_binning(context, source, to_schema(std::move(schema)), options);
    dataset.binning = std::make_shared<Binning>(cache ? without_sparse_columns(std::move(binning))
                                                      : std::move(binning));
  }
  dataset.table = std::make_shared<BinTable>(
      context, source, *dataset.binning,
      cache ? CacheOptions{cache->first, cache->second} : CacheOptions{});
  return dataset;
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
      .def("empty_columns", [](const Dataset& self) { return empty_columns(self.binning->schema); })
      .def("schema", [](const Dataset& self) { return fields_of(self.binning->schema); })
      .def("origins", [](const Dataset& self) { return origins_in(self.binning->schema); })
      .def("vectors", vectors_of);
}

}  // namespace sapwood::python
