#include "training_set.hpp"

#include "interpreter.hpp"
#include "tables.hpp"
#include "time_text.hpp"
#include "train/hold_out.hpp"
#include "train/text_detection.hpp"
#include "train/transform_settings.hpp"

namespace sapwood::python {
namespace {

using train::Detection;
using train::RowMask;
using train::SchemaBuilder;

// A sapwood.data.TableReader. It is made with the interpreter's lock, and used without.
class PythonTable final : public train::Table {
 public:
  explicit PythonTable(py::object reader) : reader_(std::move(reader)) {}

  ~PythonTable() override {
    const Locked locked;
    reader_ = {};
  }

  Schema columns() override {
    const Locked locked;
    return to_schema(call(reader_.attr("columns")).cast<SchemaFields>());
  }

  void summarize(const RowMask& rows, SchemaBuilder& builder) override {
    const Locked locked;
    call(reader_.attr("summarize"), to_python(rows),
         py::cast(&builder, py::return_value_policy::reference));
  }

  std::unique_ptr<TableSource> read(const RowMask& rows, const Schema& schema,
                                    const std::vector<bool>& any_kind) override {
    const Locked locked;
    return std::make_unique<PythonSource>(
        call(reader_.attr("read"), to_python(rows), fields_of(schema), any_kind));
  }

  std::optional<TimeZone> time_zone(FeatureId id) override {
    const Locked locked;
    const py::object rules = call(reader_.attr("time_zone"), id);
    return rules.is_none() ? std::nullopt : std::optional(to_zone(rules.cast<ZoneFields>()));
  }

 private:
  py::object reader_;
};

template <class T>
train::SharedArray<T> borrow(py::handle values, py::list& owners) {
  if (values.is_none()) return {};
  const auto array = values.cast<Contiguous<T>>();
  owners.append(array);
  return train::SharedArray<T>(span_of(array));
}

template <class T>
train::SharedArray<double> widen(Context& context, const Contiguous<T>& array) {
  const std::span<const T> narrow = span_of(array);
  Buffer<double> wide(narrow.size());
  const Unlocked unlocked;
  context.for_each_run(narrow.size(), 1 << 18, 1, [&](Range some, size_t) {
    std::copy_n(&narrow[some.begin], some.size(), &wide[some.begin]);
  });
  return wide;
}

// Codes and float32 numbers are converted on all the threads, since touching new memory is slow.
train::SharedArray<double> to_doubles(Context& context, const py::object& values,
                                      py::list& owners) {
  if (py::isinstance<py::array_t<uint8_t>>(values))
    return widen(context, values.cast<Contiguous<uint8_t>>());
  if (py::isinstance<py::array_t<float>>(values))
    return widen(context, values.cast<Contiguous<float>>());
  return borrow<double>(values, owners);
}

void bind_schema_builder(py::module_& module) {
  using enum SchemaBuilder::Mode;
  py::class_<SchemaBuilder>(module, "SchemaBuilder")
      .def(py::init([](SchemaFields columns, bool extends, std::string table, Parameters settings) {
        Schema schema = to_schema(std::move(columns));
        const Detection detection = train::detection_for(
            train::take_transform_settings(settings, false), schema.features.size());
        return SchemaBuilder(std::move(schema), extends ? kExtend : kNew, table,
                             extends ? Detection{} : detection);
      }))
      .def("columns", [](const SchemaBuilder& self) { return fields_of(self.columns()); })
      .def("extends", [](const SchemaBuilder& self) { return self.mode() == kExtend; })
      .def("keeps_declared", [](const SchemaBuilder& self) { return self.mode() == kDeclared; })
      .def(
          "add",
          [](SchemaBuilder& self, size_t column, uint8_t kind, std::string description,
             train::Levels levels, train::Levels declared, bool ordered,
             std::vector<int64_t> counts, bool is_categories, uint8_t date_order) {
            self.add(column, {.kind = ColumnKind{kind},
                              .description = std::move(description),
                              .levels = std::move(levels),
                              .declared = std::move(declared),
                              .ordered = ordered,
                              .is_categories = is_categories,
                              .date_order = DateOrder{date_order},
                              .counts = std::move(counts)});
          },
          py::arg(), py::arg(), py::arg(), py::arg(), py::arg(), py::arg(), py::arg(),
          py::arg("is_categories") = false, py::arg("date_order") = 0)
      .def("copy_summaries", &SchemaBuilder::copy_summaries)
      .def("finish", [](SchemaBuilder self) {
        SingleWorker single;
        return fields_of(std::move(self).finish(single).schema);
      });
  module.def("sorted_levels", [](train::Levels levels, uint8_t kind) {
    return train::sorted_levels(std::move(levels), ColumnKind{kind});
  });
  module.def("is_free_text", [](const train::Levels& levels, const std::vector<int64_t>& counts) {
    return train::is_free_text(levels, counts);
  });
  module.def("merged_order",
             [](const std::string& column, const std::vector<train::Levels>& lists) {
               return train::merged_order(column, {lists.begin(), lists.end()});
             });
}

}  // namespace

std::shared_ptr<train::Table> to_table(const py::object& reader) {
  return std::make_shared<PythonTable>(reader);
}

train::TrainingSet to_training_set(Context& context, const py::object& set, py::list& owners) {
  const py::object reader = set.attr("reader"), table = reader.attr("table");
  train::TrainingSet own{table.attr("argument").cast<std::string>(), nullptr, nullptr, {}};
  if (const auto* bins = table.attr("binned").cast<const Dataset*>()) {
    own.bins = std::make_shared<Dataset>(Dataset{bins->settings,
                                                 bins->binning,
                                                 bins->table,
                                                 {},
                                                 {},
                                                 bins->derived,
                                                 bins->transform_settings});
  } else {
    own.table = to_table(reader);
  }
  for (const py::handle target : set.attr("targets")) {
    own.targets.push_back({target.attr("name").cast<std::string>(),
                           to_doubles(context, target.attr("values"), owners),
                           {target.attr("labels").cast<std::vector<std::string>>(),
                            target.attr("type_name").cast<std::string>()},
                           target.attr("declared_order").cast<std::vector<uint32_t>>(),
                           target.attr("declared_classes").cast<size_t>()});
  }
  own.weights = borrow<double>(set.attr("weights"), owners);
  if (const py::object offsets = set.attr("offsets"); !offsets.is_none()) {
    for (const py::handle each : offsets) own.offsets.push_back(borrow<double>(each, owners));
  }
  const auto ranks = [&](const char* name) {
    const py::object values = set.attr(name);
    return values.is_none() ? std::nullopt : std::optional(borrow<uint32_t>(values, owners));
  };
  own.queries = ranks("queries"), own.groups = ranks("groups"), own.time = ranks("time");
  return own;
}

py::object to_python(const RowMask& mask) {
  if (mask.empty()) return py::none();
  return py::array(py::dtype::of<bool>(), mask.size(), mask.data());
}

RowMask to_mask(const py::object& mask) {
  const auto marks = mask.cast<Contiguous<bool>>();
  return {marks.data(), marks.data() + marks.size()};
}

py::tuple to_python(const train::CodedTargets& targets) {
  return py::make_tuple(array_of(targets.values).reshape({targets.rows(), targets.count}),
                        array_of(targets.weights), array_of(targets.offsets),
                        array_of(targets.queries));
}

void bind_training_sets(py::module_& module) {
  module.attr("LARGEST_TARGET") = kLargestTarget;
  module.attr("LARGEST_WEIGHT") = kLargestWeight;
  module.def("choose_hold_out", [](const Contiguous<double>& targets, size_t classes,
                                   double fraction, uint64_t seed) {
    Context single({});
    return to_python(train::choose_hold_out(single, span_of(targets), classes, fraction, seed));
  });
  bind_schema_builder(module);
}

}  // namespace sapwood::python
