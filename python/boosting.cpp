// sapwood._core.Booster: one boosting fit, which Python steps a round at a time.
#include "base/error.hpp"
#include "calibration.hpp"
#include "interpreter.hpp"
#include "learn/booster.hpp"
#include "learn/dataset.hpp"
#include "learn/hold_out.hpp"
#include "learn/target_statistics.hpp"
#include "serve/predictor.hpp"
#include "tables.hpp"
#include "workers.hpp"

namespace sapwood::python {
namespace {

// A sapwood.data.Examples, whose source may be a Dataset.
class PythonRows {
 public:
  explicit PythonRows(const py::object& examples)
      : targets_(examples.attr("targets")),
        weights_(optional_array<double>(examples, "weights")),
        offsets_(optional_array<double>(examples, "offsets")),
        queries_(optional_array<uint32_t>(examples, "queries")),
        rows_{{}, {span_of(targets_), span_of(weights_)}, {span_of(offsets_), span_of(queries_)}} {
    const py::object source = examples.attr("source");
    if (!py::isinstance<Dataset>(source)) {
      rows_.features.source = &source_.emplace(source);
      return;
    }
    const auto& dataset = source.cast<const Dataset&>();
    binning = dataset.binning;
    rows_.features.binned = (table_ = dataset.table).get();
  }
  PythonRows(const PythonRows&) = delete;

  const BoostRows& rows() const { return rows_; }

  std::shared_ptr<const Binning> binning;  // a Dataset's

 private:
  template <class T>
  static Contiguous<T> optional_array(const py::object& examples, const char* name) {
    return examples.attr(name).cast<std::optional<Contiguous<T>>>().value_or(Contiguous<T>(0));
  }

  Contiguous<double> targets_, weights_, offsets_;
  Contiguous<uint32_t> queries_;
  BoostRows rows_;
  std::optional<PythonSource> source_;
  std::shared_ptr<const BinTable> table_;
};

// A sapwood.compiled._BoundLoss. It runs without the lock, and takes that only to raise.
CustomLoss to_compiled_loss(py::handle bound) {
  using Entry = int (*)(PyObject*, const double*, size_t, double*, double*);
  const auto entry = reinterpret_cast<Entry>(bound.attr("entry").cast<py::capsule>().get_pointer());
  return [=](std::span<const double> scores, std::span<double> g, std::span<double> h) {
    if (entry(bound.ptr(), scores.data(), scores.size(), g.data(), h.data()) != -1) return;
    const Locked locked;
    throw py::error_already_set();
  };
}

CustomLoss to_loss(py::handle function) {
  if (!PyCallable_Check(function.ptr()) && py::hasattr(function, "entry"))
    return to_compiled_loss(function);
  return [function](std::span<const double> scores, std::span<double> g, std::span<double> h) {
    const Locked locked;
    const py::object given = array_of(scores);
    const auto [gradients, hessians] = owned([&] {
                                         return PyObject_CallOneArg(function.ptr(), given.ptr());
                                       }).cast<std::pair<Contiguous<double>, Contiguous<double>>>();
    if (span_of(gradients).size() != g.size() || span_of(hessians).size() != h.size())
      fail("the loss gave the wrong shapes.");
    std::ranges::copy(span_of(gradients), g.begin());
    std::ranges::copy(span_of(hessians), h.begin());
  };
}

Metric to_metric(std::string name, bool higher_is_better, py::handle function) {
  return {std::move(name), higher_is_better,
          [function](Context& context, const MetricInputs& scored) {
            const std::vector<double> predictions = scored.linked(context);
            const Locked locked;
            const py::object given = array_of(predictions);
            PyObject* validates = scored.rows == RowSet::kValidation ? Py_True : Py_False;
            return owned([&] {
                     return PyObject_CallFunctionObjArgs(function.ptr(), given.ptr(), validates,
                                                         nullptr);
                   })
                .cast<double>();
          }};
}

// The dict must outlive the result, which borrows its functions.
BoostExtras to_extras(const py::dict& given) {
  BoostExtras extras;
  std::vector<std::tuple<std::string, bool, py::object>> metrics;
  read_item(given, "quantiles", extras.quantiles);
  read_item(given, "monotone", extras.monotone);
  read_item(given, "interactions", extras.interactions);
  read_item(given, "most_interacting", extras.most_interacting);
  read_item(given, "metrics", metrics);
  for (const auto& [name, higher, function] : metrics)
    extras.metrics.push_back(to_metric(name, higher, function));
  if (given.contains("loss")) extras.loss = to_loss(given["loss"]);
  return extras;
}

// Its classes for each target, its targets, and whether it ranks.
using GoalFields = std::tuple<size_t, size_t, bool>;

BoostSettings to_settings(Parameters given, GoalFields goal, const py::dict& extras) {
  return read_boost_settings(std::move(given), std::make_from_tuple<Goal>(goal), to_extras(extras));
}

class BoostingFit {
 public:
  BoostingFit(Parameters given, GoalFields goal, py::dict extras, SchemaFields schema,
              ClassFields classes, const py::object& training, const py::object& validation,
              const Predictor* earlier, std::optional<int64_t> n_jobs, Device* device,
              py::object workers)
      : workers_(std::move(workers)),
        context_(context_options(n_jobs, &workers_)),
        extras_(std::move(extras)),
        training_(training) {
    if (!validation.is_none()) validation_.emplace(validation);
    BoostSettings settings = to_settings(std::move(given), goal, extras_);
    const Unlocked unlocked;
    BoostData data{training_.binning, to_classes(std::move(classes)), training_.rows()};
    if (validation_) data.validation = validation_->rows();
    if (earlier) data.earlier = &earlier->model();
    if (!data.binning) {
      data.binning = binning_for(context_, settings, *data.training.features.source,
                                 to_schema(std::move(schema)), data.earlier, device);
    }
    booster_.emplace(context_, std::move(settings), std::move(data), device);
  }

  void step() { booster_->step(); }
  bool finished() const { return booster_->finished(); }
  size_t rounds_done() const { return booster_->rounds_done(); }
  Booster::Figures figures() const { return booster_->figures(); }
  py::array validation_predictions() const { return array_of(booster_->validation_predictions()); }
  bool higher_is_better() const { return booster_->settings().metrics[0].higher_is_better; }

  std::unique_ptr<Predictor> model(Parameters more_settings, History more_history,
                                   const BandFields& calibration) const {
    Model model = booster_->model();
    model.history.merge(more_history);
    model.calibration = to_calibration(calibration);
    model.settings.merge(more_settings);
    return std::make_unique<Predictor>(freeze(std::move(model)));
  }

 private:
  PythonWorkers workers_;
  Context context_;
  py::dict extras_;
  PythonRows training_;
  std::optional<PythonRows> validation_;
  std::optional<Booster> booster_;
};

}  // namespace

void bind_boosting(py::module_& module) {
  module.attr("BOOSTING_FAMILY") = kBoostingFamily;
  module.attr("ROUNDS_SETTING") = kRoundsSetting;
  module.attr("LARGEST_TARGET") = kLargestTarget;
  module.attr("LARGEST_WEIGHT") = kLargestWeight;
  module.def("boosting_settings", [](Parameters given, GoalFields goal, const py::dict& extras) {
    return to_settings(std::move(given), goal, extras).in_force;
  });
  module.def("rounds_of", [](const Predictor& model) { return rounds_of(model.model()); });
  module.attr("MOST_STATISTIC_TARGETS") = kMostStatisticTargets;
  module.def("choose_hold_out", [](const Contiguous<double>& targets, size_t classes,
                                   double fraction, uint64_t seed, py::object all) {
    PythonWorkers workers(std::move(all));
    const auto held =
        (Unlocked(), choose_hold_out(workers, span_of(targets), classes, fraction, seed));
    return py::array(py::dtype::of<bool>(), held.size(), held.data());
  });
  py::class_<BoostingFit>(module, "Booster")
      .def(py::init<Parameters, GoalFields, py::dict, SchemaFields, ClassFields, const py::object&,
                    const py::object&, const Predictor*, std::optional<int64_t>, Device*,
                    py::object>())
      .def("step", &BoostingFit::step, py::call_guard<Unlocked>())
      .def("finished", &BoostingFit::finished)
      .def("rounds_done", &BoostingFit::rounds_done)
      .def("figures", &BoostingFit::figures)
      .def("higher_is_better", &BoostingFit::higher_is_better)
      .def("validation_predictions", &BoostingFit::validation_predictions)
      .def("model", &BoostingFit::model);
}

}  // namespace sapwood::python
