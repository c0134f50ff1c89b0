// sapwood._core.Booster: one boosting fit, which Python steps a round at a time.
#include "interpreter.hpp"
#include "learn/booster.hpp"
#include "learn/sampling.hpp"
#include "serve/predictor.hpp"
#include "tables.hpp"

namespace sapwood::python {
namespace {

class BoostingFit {
 public:
  BoostingFit(Parameters given, SchemaFields schema, ClassFields fields, const py::object& training,
              const py::object& validation, std::optional<int64_t> n_jobs, Device* device)
      : context_(context_options(n_jobs)), training_(training) {
    if (!validation.is_none()) validation_.emplace(validation);
    const Unlocked unlocked;
    Classes classes = fields.empty() ? Classes{} : to_classes(std::move(fields))[0];
    BoostSettings settings = read_boost_settings(std::move(given), classes.labels.size());
    Binning binning = choose_binning(context_, training_.rows().table, to_schema(std::move(schema)),
                                     settings.max_bins, device);
    booster_.emplace(context_, std::move(settings), std::move(binning), std::move(classes),
                     training_.rows(),
                     validation_ ? std::optional(validation_->rows()) : std::nullopt, device);
  }

  void step() { booster_->step(); }
  bool finished() const { return booster_->finished(); }
  size_t rounds_done() const { return booster_->rounds_done(); }

  std::map<std::string, double> latest_metrics() const {
    std::map<std::string, double> latest;
    for (const auto& [name, values] : booster_->history()) latest[name] = values.back();
    return latest;
  }

  std::unique_ptr<Predictor> model(Parameters more_settings) const {
    Model model = booster_->model();
    model.settings.merge(more_settings);
    return std::make_unique<Predictor>(freeze(std::move(model)));
  }

 private:
  Context context_;
  PythonExamples training_;
  std::optional<PythonExamples> validation_;
  std::optional<Booster> booster_;
};

}  // namespace

void bind_boosting(py::module_& module) {
  module.attr("BOOSTING_FAMILY") = kBoostingFamily;
  module.attr("LARGEST_TARGET") = kLargestTarget;
  module.attr("LARGEST_WEIGHT") = kLargestWeight;
  module.def("boosting_settings", [](Parameters given, size_t classes) {
    return read_boost_settings(std::move(given), classes).in_force;
  });
  module.def("choose_hold_out",
             [](const Contiguous<double>& targets, size_t classes, double fraction, uint64_t seed) {
               const auto held = choose_hold_out(span_of(targets), classes, fraction, seed);
               return py::array(py::dtype::of<bool>(), held.size(), held.data());
             });
  py::class_<BoostingFit>(module, "Booster")
      .def(py::init<Parameters, SchemaFields, ClassFields, const py::object&, const py::object&,
                    std::optional<int64_t>, Device*>())
      .def("step", &BoostingFit::step, py::call_guard<Unlocked>())
      .def("finished", &BoostingFit::finished)
      .def("rounds_done", &BoostingFit::rounds_done)
      .def("latest_metrics", &BoostingFit::latest_metrics)
      .def("model", &BoostingFit::model);
}

}  // namespace sapwood::python
