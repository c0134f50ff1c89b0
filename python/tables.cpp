#include "tables.hpp"

#include <bit>

#include "base/error.hpp"
#include "data/fingerprints.hpp"
#include "interpreter.hpp"

namespace sapwood::python {
namespace {

ValueType type_of(const py::dtype& type) {
  const auto size = static_cast<size_t>(type.itemsize());
  const auto of_size = [&](ValueType narrowest) {
    return static_cast<ValueType>(static_cast<int>(narrowest) + std::countr_zero(size));
  };
  if (type.byteorder() != '>') {
    if (type.kind() == 'i') return of_size(ValueType::kInt8);
    if (type.kind() == 'u' || type.kind() == 'b') return of_size(ValueType::kUInt8);
    if (type.kind() == 'f' && size == 4) return ValueType::kFloat32;
    if (type.kind() == 'f' && size == 8) return ValueType::kFloat64;
  }
  fail("the core cannot read ", std::string(py::str(type)), " values.");
}

// Checks the array's shape, keeps it alive, and returns its first column.
Strided borrow(Batch& batch, const py::array& array, int dimensions, size_t length) {
  if (array.ndim() != dimensions || static_cast<size_t>(array.shape(0)) != length) {
    fail("a column does not have the ", length, " values that it should.");
  }
  batch.owners.push_back(array);
  return {static_cast<const char*>(array.data()), array.strides(0)};
}

void add_column(Batch& batch, const py::array& values, const std::optional<py::array>& missing,
                int64_t tick) {
  ColumnView column{type_of(values.dtype()), borrow(batch, values, 1, batch.view.rows)};
  if (missing) column.missing = borrow(batch, *missing, 1, batch.view.rows);
  if (tick != 0 && column.type == ValueType::kInt64) {
    column.type = ValueType::kTicks;
    column.tick = tick;
  }
  batch.view.columns.push_back(column);
}

// A lone surrogate has no UTF-8, and is passed on as the bytes that it would have.
std::string_view utf8_of(Batch& batch, const py::handle& text) {
  Py_ssize_t size = 0;
  if (const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size)) return {bytes, size_t(size)};
  PyErr_Clear();
  return py::bytes(batch.owners.emplace_back(text.attr("encode")("utf-8", "surrogatepass")));
}

void add_texts(Batch& batch, const py::tuple& texts) {
  if (texts.size() != batch.view.rows)
    fail("a column does not have the ", batch.view.rows, " values that it should.");
  auto by_row = std::make_unique<std::vector<std::string_view>>();
  for (const py::handle text : texts)
    by_row->push_back(text.is_none() ? std::string_view() : utf8_of(batch, text));
  batch.owners.push_back(texts);
  batch.owners.push_back(py::capsule(
      by_row.get(), [](void* own) { delete static_cast<std::vector<std::string_view>*>(own); }));
  batch.view.columns.push_back(ColumnView::of_texts(by_row.release()->data()));
}

void add_device_column(Batch& batch, const py::object& values) {
  if (values.attr("shape").cast<std::vector<size_t>>() != std::vector{batch.view.rows}) {
    fail("a column does not have the ", batch.view.rows, " values that it should.");
  }
  const auto stride = values.attr("strides").cast<std::vector<ptrdiff_t>>()[0];
  batch.view.columns.push_back(
      {type_of(values.attr("dtype")), {static_cast<const char*>(device_address(values)), stride}});
  batch.view.on_device = true;
  batch.owners.push_back(values);
}

void add_matrix(Batch& batch, const py::array& matrix) {
  ColumnView column{type_of(matrix.dtype()), borrow(batch, matrix, 2, batch.view.rows)};
  for (py::ssize_t j = 0; j < matrix.shape(1); ++j, column.values.data += matrix.strides(1)) {
    batch.view.columns.push_back(column);
  }
}

void add_sparse(Batch& batch, const py::array& values, const py::array& rows,
                const Contiguous<int64_t>& starts) {
  const auto stored = static_cast<size_t>(values.size());
  const Strided all_values = borrow(batch, values, 1, stored);
  const Strided all_rows = borrow(batch, rows, 1, stored);
  const ValueType type = type_of(values.dtype());
  if (stored > 0 && (all_rows.stride != rows.itemsize() || rows.itemsize() < 4)) {
    fail("a sparse matrix's indices must be contiguous 32-bit or 64-bit integers.");
  }
  const auto bounds = span_of(starts);
  const ColumnView empty{.type = type, .values = all_values, .sparse = true};
  for (size_t j = 1; j < bounds.size(); ++j) {
    const int64_t first = bounds[j - 1];
    if (first < 0 || first > bounds[j] || bounds[j] > values.size()) {
      fail("the sparse matrix is damaged: its column offsets are out of order.");
    }
    if (first == bounds[j]) {
      const size_t start = j;
      while (j + 1 < bounds.size() && bounds[j + 1] == first) ++j;
      batch.view.columns.push_shared(empty, j + 1 - start);
      continue;
    }
    batch.view.columns.push_back(
        {.type = type,
         .values = {all_values.data + first * all_values.stride, all_values.stride},
         .sparse = true,
         .stored_rows = {all_rows.data + first * all_rows.stride, all_rows.stride},
         .stored = static_cast<size_t>(bounds[j] - first)});
  }
}

}  // namespace

PythonSource::~PythonSource() {
  const Locked locked;
  source_ = {};
}

void PythonSource::scan_by(const char* method, Range columns,
                           FunctionRef<void(const TableView&)> visit) {
  const Locked locked;
  const py::object batches = owned([&] {
    return PyObject_CallMethod(source_.ptr(), method, "nn", py::ssize_t(columns.begin),
                               py::ssize_t(columns.end));
  });
  while (const py::object item = owned([&] { return PyIter_Next(batches.ptr()); })) {
    const auto& batch = item.cast<const Batch&>();
    const Unlocked unlocked;
    visit(batch.view);
  }
}

Schema to_schema(SchemaFields fields) {
  Schema schema{{}, fields.second};
  if (const size_t* width = std::get_if<size_t>(&fields.first)) {
    schema.add_plain(*width);
    return schema;
  }
  for (auto& [name, kind, levels, ordered, date_order] : std::get<FeatureFields>(fields.first)) {
    schema.features.push_back(
        {std::move(name), ColumnKind{kind}, 0, std::move(levels), ordered, DateOrder{date_order}});
  }
  return schema;
}

SchemaFields fields_of(const Schema& schema) {
  const size_t width = schema.features.size();
  size_t plain = 0;
  while (plain < width && schema.is_plain(plain)) ++plain;
  if (plain == width) return {width, schema.named};
  FeatureFields fields;
  for (size_t id = 0; id < width; ++id) {
    const Feature& own = schema.features[id];
    fields.emplace_back(schema.name(id), static_cast<uint8_t>(own.kind), own.levels, own.ordered,
                        static_cast<uint8_t>(own.date_order));
  }
  return {std::move(fields), schema.named};
}

std::vector<Classes> to_classes(ClassFields fields) {
  std::vector<Classes> classes;
  for (auto& [labels, type] : fields) classes.push_back({std::move(labels), std::move(type)});
  return classes;
}

ClassFields fields_of(const std::vector<Classes>& classes) {
  ClassFields fields;
  for (const Classes& target : classes) fields.emplace_back(target.labels, target.type);
  return fields;
}

void bind_tables(py::module_& module) {
  module.attr("MAX_ROWS") = kMaxRows;
  py::class_<Batch>(module, "Batch")
      .def(py::init([](size_t rows) { return Batch{{rows, {}}, {}}; }))
      .def_property_readonly("rows", [](const Batch& batch) { return batch.view.rows; })
      .def("fingerprints",
           [](const Batch& batch, size_t first_row, std::optional<int64_t> n_jobs) {
             Context context(context_options(n_jobs));
             const auto found = (Unlocked(), column_fingerprints(context, batch.view, first_row));
             return array_of(found);
           })
      .def("add_column", add_column)
      .def("add_texts", add_texts)
      .def("add_device_column", add_device_column)
      .def("add_matrix", add_matrix)
      .def("add_sparse", add_sparse);
}

}  // namespace sapwood::python
