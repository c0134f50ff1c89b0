// sapwood._core.TreeFit: one fit of ID3, C4.5, CART or CHAID.
#include "classic/cost_complexity.hpp"
#include "classic/learner.hpp"
#include "interpreter.hpp"
#include "serve/predictor.hpp"
#include "tables.hpp"

namespace sapwood::python {
namespace {

using FoldArrays = std::vector<std::pair<Contiguous<RowId>, Contiguous<RowId>>>;

class PythonTreeFit {
 public:
  PythonTreeFit(std::string family, Parameters settings, SchemaFields schema, ClassFields classes,
                const py::object& training, std::optional<int64_t> n_jobs, size_t declared_classes,
                std::vector<int> monotone, std::vector<FeatureId> ordinal, const FoldArrays& folds)
      : context_(context_options(n_jobs)), training_(training) {
    TreeExtras extras{declared_classes, std::move(monotone), std::move(ordinal), {}};
    for (const auto& [learnt, held] : folds) {
      extras.folds.push_back({{learnt.data(), learnt.data() + learnt.size()},
                              {held.data(), held.data() + held.size()}});
    }
    Model outline;
    outline.family = std::move(family);
    outline.settings = std::move(settings);
    outline.schema = to_schema(std::move(schema));
    outline.classes = to_classes(std::move(classes));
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
  using namespace py::literals;
  module.def("tree_settings", tree_settings);
  module.def("pruning_path", pruning_path);
  py::class_<PythonTreeFit>(module, "TreeFit")
      .def(py::init<std::string, Parameters, SchemaFields, ClassFields, const py::object&,
                    std::optional<int64_t>, size_t, std::vector<int>, std::vector<FeatureId>,
                    const FoldArrays&>(),
           "family"_a, "settings"_a, "schema"_a, "classes"_a, "training"_a, "n_jobs"_a,
           py::kw_only(), "declared_classes"_a = 0, "monotone"_a = py::tuple(),
           "ordinal"_a = py::tuple(), "folds"_a = py::tuple())
      .def("model", &PythonTreeFit::model)
      .def("candidates", &PythonTreeFit::candidates);
}

}  // namespace sapwood::python
