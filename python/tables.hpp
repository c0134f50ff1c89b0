// NumPy arrays as the core's table views. Nothing is copied.
#pragma once

#include <tuple>

#include "bindings.hpp"
#include "table/view.hpp"

namespace sapwood::python {

// Some rows of a table, and the arrays that keep them alive.
struct Batch {
  TableView view;
  std::vector<py::array> owners;
};

// A sapwood.data.Source. It is made and destroyed with the interpreter's lock, and scanned without.
class PythonSource final : public TableSource {
 public:
  explicit PythonSource(py::object source)
      : source_(std::move(source)), rows_(source_.attr("rows").cast<size_t>()) {}

  size_t rows() const override { return rows_; }
  void scan(Range columns, FunctionRef<void(const TableView&)> visit) override;

 private:
  py::object source_;
  size_t rows_;
};

// Each feature's name, kind and levels, and whether the names are the caller's own.
using SchemaFields =
    std::pair<std::vector<std::tuple<std::string, uint8_t, std::vector<std::string>>>, bool>;

Schema to_schema(SchemaFields fields);
SchemaFields fields_of(const Schema& schema);

}  // namespace sapwood::python
