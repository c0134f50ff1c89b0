// sapwood._core.EnsembleFit: a table that is ranked once, and the ensembles that are grown on it.
#include "base/error.hpp"
#include "data/window_table.hpp"
#include "ensemble/bags.hpp"
#include "ensemble/ensemble.hpp"
#include "ensemble/out_of_bag.hpp"
#include "interpreter.hpp"
#include "serve/predictor.hpp"
#include "tables.hpp"
#include "tree_extras.hpp"
#include "workers.hpp"

namespace sapwood::python {
namespace {

using Recipe = ensemble::Settings;
using Indices = std::vector<uint32_t>;

// A window's cells, and then each window's offset and pool.
using Scan = std::tuple<Indices, Indices, Indices>;

class EnsembleFit {
 public:
  // The recipe says how to hold the table, and an earlier model where its columns' origins are.
  EnsembleFit(const Recipe& recipe, SchemaFields fields, ClassFields classes,
              const py::object& training, std::optional<int64_t> n_jobs, const py::dict& lists,
              const std::optional<Scan>& scan, const Predictor* earlier)
      : context_(context_options(n_jobs)), training_(training) {
    TreeExtras extras = to_extras(lists);
    const Unlocked unlocked;
    Schema schema = earlier ? earlier->model().schema : to_schema(std::move(fields));
    const size_t width = schema.features.size();
    TableSource& source = training_.rows().table;
    problem_ = make_problem(to_classes(std::move(classes)), training_.rows(), std::move(extras),
                            recipe.learner->min_mean_weight());
    ranking_ = recipe.ranking(width);
    ranking_.keeps_origins = earlier != nullptr;
    if (!scan) {
      problem_.table = rank_table(context_, source, std::move(schema), ranking_);
      add_row_major_copy(context_, problem_.table);
      return;
    }
    const auto& [cells, offsets, pools] = *scan;
    if (std::ranges::max(cells) + std::ranges::max(offsets) >= width)
      fail("a window is too large.");
    problem_.table = window_table(source, width, cells);
    problem_.stride = static_cast<uint32_t>(width);
    problem_.windows = {offsets, pools};
  }

  // They take the place of the columns from `first` on.
  void set_columns(size_t first, SchemaFields fields, const py::object& rows) {
    PythonSource source(rows);
    const Unlocked unlocked;
    RankedTable more = rank_table(context_, source, to_schema(std::move(fields)), ranking_);
    RankedTable& table = problem_.table;
    if (more.rows != table.rows || first > problem_.width())
      fail("the columns do not fit the table.");
    table.columns.truncate(first);
    table.schema.features.truncate(first);
    for (size_t id = 0; id < more.columns.size(); ++id) {
      table.columns.push_back(std::move(more.columns.edit(id)));
      table.schema.features.push_back(more.schema.feature(id));
    }
    add_row_major_copy(context_, table);
  }

  void grow(const Recipe& recipe, const Predictor* earlier, const py::object& report,
            py::object all) {
    PythonWorkers workers(std::move(all));
    const bool reports = !report.is_none();
    const Unlocked unlocked;
    model_ = ensemble::empty_model(problem_, recipe);
    if (earlier) {
      const Model& old = earlier->model();
      if (old.outputs() != model_.outputs()) {
        fail("y has ", model_.outputs(), " targets, but warm_start goes on from ", old.outputs(),
             ".");
      }
      if (old.trees.size() > recipe.trees) fail("warm_start cannot take trees away.");
      // Bags can be drawn again only while every fit has had as many rows, at the same rates.
      const auto bags_of = [](History history) {
        return std::pair(history["rows"], history[ensemble::kRatesHash]);
      };
      if (bags_of(old.history) != bags_of(model_.history)) model_.history["rows"].clear();
      model_.trees = old.trees;
    }
    ensemble::grow_distributed(context_, workers, problem_, recipe, model_, [&](size_t trees) {
      if (!reports) return;
      const Locked locked;
      owned([&] { return PyObject_CallFunction(report.ptr(), "n", py::ssize_t(trees)); });
    });
  }

  Contiguous<uint64_t> row_prints() const { return array_of(fingerprints(problem_.table)); }

  size_t trees() const { return model_.trees.size(); }

  bool knows_bags() const { return !model_.history.at("rows").empty(); }

  Contiguous<double> draw_rates(const Recipe& recipe) const {
    return array_of(ensemble::Bags(problem_, recipe).rates());
  }

  Contiguous<double> out_of_bag(const Recipe& recipe) {
    const size_t width = problem_.windows.pool_sizes().size() * problem_.outputs();
    Contiguous<double> scores({problem_.input_rows(), width});
    const auto out = writable_span_of(scores);
    const Unlocked unlocked;
    ensemble::out_of_bag(context_, problem_, recipe, model_, out);
    return scores;
  }

  std::vector<double> permutation_importances(const Recipe& recipe) {
    const Unlocked unlocked;
    return ensemble::permutation_importances(context_, problem_, recipe, model_);
  }

  std::unique_ptr<Predictor> take_model(Parameters more_settings, History more_history) {
    const Unlocked unlocked;
    model_.settings.merge(more_settings);
    model_.history.merge(more_history);
    return std::make_unique<Predictor>(freeze(std::exchange(model_, {})));
  }

 private:
  Context context_;
  PythonExamples training_;
  Problem problem_;
  RankOptions ranking_;
  Model model_;
};

std::unique_ptr<Predictor> member(const Recipe& recipe, const Predictor& whole, size_t index,
                                  const Parameters& more_settings) {
  Model model = ensemble::member(whole.model(), recipe, index);
  for (const auto& [name, value] : more_settings) model.settings[name] = value;
  return std::make_unique<Predictor>(freeze(std::move(model)));
}

}  // namespace

void bind_ensembles(py::module_& module) {
  py::class_<Recipe>(module, "Recipe")
      .def(py::init<std::string, Parameters, bool>())
      .def_readonly("in_force", &Recipe::in_force)
      .def("seed_of", &Recipe::seed_of)
      .def("member", member)
      .def("rows",
           [](const Recipe& self, size_t tree, size_t all, const Contiguous<double>& rates) {
             return array_of(draw_rows(self, tree, all, span_of(rates)));
           })
      .def("features", [](const Recipe& self, size_t tree, size_t all) {
        return array_of(draw_features(self, tree, all));
      });
  py::class_<EnsembleFit>(module, "EnsembleFit")
      .def(py::init<const Recipe&, SchemaFields, ClassFields, const py::object&,
                    std::optional<int64_t>, const py::dict&, const std::optional<Scan>&,
                    const Predictor*>())
      .def("set_columns", &EnsembleFit::set_columns)
      .def("grow", &EnsembleFit::grow)
      .def("fingerprints", &EnsembleFit::row_prints)
      .def("trees", &EnsembleFit::trees)
      .def("knows_bags", &EnsembleFit::knows_bags)
      .def("draw_rates", &EnsembleFit::draw_rates)
      .def("out_of_bag", &EnsembleFit::out_of_bag)
      .def("permutation_importances", &EnsembleFit::permutation_importances)
      .def("take_model", &EnsembleFit::take_model);
}

}  // namespace sapwood::python
