// sapwood._core.TreeFit: one fit of ID3, C4.5, CART or CHAID.
#include "classic/cost_complexity.hpp"
#include "classic/learner.hpp"
#include "interpreter.hpp"
#include "serve/predictor.hpp"
#include "tables.hpp"
#include "tree_extras.hpp"

namespace sapwood::python {
namespace {

class PythonTreeFit {
 public:
  PythonTreeFit(std::string family, Parameters settings, SchemaFields schema, ClassFields classes,
                const py::object& training, std::optional<int64_t> n_jobs, const py::dict& lists)
      : context_(context_options(n_jobs)), training_(training) {
    TreeExtras extras = to_extras(lists);
    Model outline =
        to_outline(std::move(family), std::move(settings), std::move(schema), std::move(classes));
    const Unlocked unlocked;
    fit_.emplace(context_, std::move(outline), training_.rows(), std::move(extras));
  }

  std::unique_ptr<Predictor> model(Parameters more_settings) {
    const Unlocked unlocked;
    Model model = take().model();
    model.settings.merge(more_settings);
    return std::make_unique<Predictor>(freeze(std::move(model)));
  }

  std::unique_ptr<Predictor> candidates(const Contiguous<double>& shares) {
    const auto values = span_of(shares);
    const Unlocked unlocked;
    return std::make_unique<Predictor>(freeze(take().candidates(values)));
  }

 private:
  TreeFit take() {
    TreeFit fit = std::move(fit_.value());
    fit_.reset();
    return fit;
  }

  Context context_;
  PythonExamples training_;
  std::optional<TreeFit> fit_;
};

py::tuple pruning_path(const Predictor& fitted) {
  const Model& model = fitted.model();
  const bool by_error = model.settings.at("ccp_risk") == Value(std::string("error"));
  const cart::Risk risk = by_error ? cart::Risk::kError : cart::Risk::kImpurity;
  const auto steps = cart::pruning_path(model.trees.at(0), risk, model.classes).steps;
  return py::make_tuple(array_of(steps, &cart::PruningStep::alpha),
                        array_of(steps, &cart::PruningStep::risk));
}

}  // namespace

void bind_single_trees(py::module_& module) {
  module.def("tree_settings", tree_settings);
  module.def("pruning_path", pruning_path);
  py::class_<PythonTreeFit>(module, "TreeFit")
      .def(py::init<std::string, Parameters, SchemaFields, ClassFields, const py::object&,
                    std::optional<int64_t>, const py::dict&>())
      .def("model", &PythonTreeFit::model)
      .def("candidates", &PythonTreeFit::candidates);
}

}  // namespace sapwood::python
