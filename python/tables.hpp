// NumPy and CuPy arrays as the core's table views. Nothing is copied.
#pragma once

#include <tuple>
#include <variant>

#include "bindings.hpp"
#include "model/model.hpp"
#include "table/view.hpp"

namespace sapwood::python {

// Some rows of a table, and the arrays that keep them alive.
struct Batch {
  TableView view;
  std::vector<py::object> owners;
};

// A sapwood.data.Source. It is made with the interpreter's lock, and scanned without.
class PythonSource final : public TableSource {
 public:
  explicit PythonSource(py::object source)
      : source_(std::move(source)),
        rows_(source_.attr("rows").cast<size_t>()),
        on_device_(source_.attr("on_gpu").cast<bool>()),
        is_sparse_(source_.attr("is_sparse").cast<bool>()),
        columns_per_pass_(source_.attr("columns_per_pass").cast<size_t>()) {}

  ~PythonSource() override;

  size_t rows() const override { return rows_; }
  bool on_device() const override { return on_device_; }
  bool is_sparse() const override { return is_sparse_; }
  size_t columns_per_pass() const override { return columns_per_pass_; }
  void scan(Range columns, FunctionRef<void(const TableView&)> visit) override {
    scan_by("batches", columns, visit);
  }
  void scan_on_host(Range columns, FunctionRef<void(const TableView&)> visit) override {
    scan_by(on_device_ ? "batches_on_host" : "batches", columns, visit);
  }

 private:
  void scan_by(const char* method, Range columns, FunctionRef<void(const TableView&)> visit);

  py::object source_;
  size_t rows_;
  bool on_device_, is_sparse_;
  size_t columns_per_pass_;
};

// The first item of a CuPy array.
inline void* device_address(const py::object& array) {
  return reinterpret_cast<void*>(array.attr("data").attr("ptr").cast<uintptr_t>());
}

// A contiguous CuPy array of T.
template <class T>
std::span<T> device_span_of(const py::object& array) {
  return {static_cast<T*>(device_address(array)), array.attr("nbytes").cast<size_t>() / sizeof(T)};
}

// Each feature's name, kind and levels, whether those are ordered, and its DateOrder.
using FeatureFields =
    std::vector<std::tuple<std::string, uint8_t, std::vector<std::string>, bool, uint8_t>>;

// The features, or their number if all are plain; and whether the names are the caller's own.
using SchemaFields = std::pair<std::variant<size_t, FeatureFields>, bool>;

Schema to_schema(SchemaFields fields);
SchemaFields fields_of(const Schema& schema);

// Each target's class labels, and their type.
using ClassFields = std::vector<std::pair<std::vector<std::string>, std::string>>;

std::vector<Classes> to_classes(ClassFields fields);
ClassFields fields_of(const std::vector<Classes>& classes);

// A model with these fields, and no others yet.
inline Model to_outline(std::string family, Parameters settings, SchemaFields schema,
                        ClassFields classes) {
  Model model;
  model.family = std::move(family);
  model.settings = std::move(settings);
  model.schema = to_schema(std::move(schema));
  model.classes = to_classes(std::move(classes));
  return model;
}

}  // namespace sapwood::python
