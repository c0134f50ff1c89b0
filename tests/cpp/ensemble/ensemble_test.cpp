// The Python tests compare the ensembles with their references. Here they run under sanitizers.
#include "ensemble/ensemble.hpp"

#include "data/window_table.hpp"
#include "ensemble/bags.hpp"
#include "ensemble/out_of_bag.hpp"
#include "model/file.hpp"
#include "serve/predictor.hpp"
#include "support/harness.hpp"
#include "support/training.hpp"

namespace sapwood::test {
namespace {

sapwood::Problem problem_of(const Problem& given, TableSource& source) {
  std::vector<Classes> classes;
  if (given.classes > 0) classes = {numbered_classes(given.classes)};
  return make_problem(classes, {source, {given.targets, given.weights}}, {}, 1);
}

Model grown(Context& context, const sapwood::Problem& problem, const ensemble::Settings& settings) {
  Model model = ensemble::empty_model(problem, settings);
  size_t reported = 0;
  ensemble::grow(context, problem, settings, model, [&](size_t trees) { reported += trees; });
  CHECK_EQ(reported, model.trees.size());
  return model;
}

// With one tree, a row that it left out gets that tree's prediction, and any other row NaN.
void check_out_of_bag(Context& context, const sapwood::Problem& problem,
                      const ensemble::Settings& settings, Model model,
                      const std::vector<double>& predicted) {
  std::vector<double> found(predicted.size());
  ensemble::out_of_bag(context, problem, settings, model, found);
  const std::vector<uint32_t> times = ensemble::Bags(problem, settings).draw_counts(0);
  for (size_t i = 0; i < found.size(); ++i) {
    const bool drawn = times[i / (found.size() / times.size())] > 0;
    drawn ? CHECK_EQ(found[i], kNaN) : CHECK_NEAR(found[i], predicted[i], 1e-12);
  }
}

void check(const char* family, size_t classes, Parameters parameters) {
  const Note note(family, " with ", classes, " classes");
  const Problem given = random_problem({2500, 5, {4, 40}}, classes, true, 2);
  MemorySource source(given.table.view());
  parameters["n_estimators"] = 5;
  const ensemble::Settings settings(family, parameters, classes > 0);
  sapwood::Problem problem = problem_of(given, source);
  Context one({}), several({.threads = 3});
  problem.table = rank_table(several, source, given.table.schema, settings.ranking(7));
  const std::string bytes = to_bytes(grown(one, problem, settings));
  add_row_major_copy(several, problem.table);
  Model model = grown(several, problem, settings);
  CHECK(to_bytes(model) == bytes && to_bytes(*from_bytes(bytes)) == bytes);
  if (settings.boosts) return;
  if (settings.family != "bagging") {
    CHECK_ITEMS(ensemble::permutation_importances(several, problem, settings, model),
                ensemble::permutation_importances(one, problem, settings, model));
  }
  model.trees.erase(model.trees.begin() + 1, model.trees.end());
  check_out_of_bag(several, problem, settings, model, raw_scores(model, given.table.view()));
}

TEST(ensembles_are_the_same_on_any_threads_and_route_rows_as_the_predictor_does) {
  check("random_forest", 2, {{"estimator__max_features", 2}, {"voting", "hard"}});
  check("random_forest", 0, {{"max_bins", {}}});
  check("extra_trees", 5,
        {{"estimator__splitter", "random"}, {"max_bins", 1000}, {"folds", 3}, {"bootstrap", true}});
  check("bagging", 3, {{"estimator", "c45"}, {"max_features", 4}});
  check("adaboost", 3, {{"estimator__max_depth", 2}});
  check("adaboost", 0, {{"estimator", "chaid"}});
}

TEST(windows_of_the_ranked_cells_are_the_windows_that_a_part_reads) {
  const Problem given = random_problem({600, 6}, 3, false, 3);
  MemorySource source(given.table.view(), 250);
  const ensemble::Settings settings("random_forest", {{"n_estimators", 1}, {"max_windows", 900}},
                                    true);
  const std::vector<uint32_t> cells = {0, 2};
  sapwood::Problem problem = problem_of(given, source);
  problem.table = window_table(source, 6, cells);
  problem.stride = 6;
  problem.windows = {{0, 1, 3}, {0, 0, 1}};
  Context context({.threads = 3});
  const Model forest = grown(context, problem, settings);

  Model scanner;
  scanner.schema = given.table.schema;
  scanner.base_scores.resize(6);
  scanner.parts = {{freeze(forest), cells, problem.windows}};
  const Model loaded = *from_bytes(to_bytes(scanner));
  check_out_of_bag(context, problem, settings, forest, raw_scores(loaded, given.table.view()));

  scanner.parts[0].windows.offsets[2] = 4;
  CHECK_THROWS(InvalidInput, "do not fit together", freeze(scanner));
}

TEST(a_cancelled_forest_keeps_the_trees_that_one_of_that_size_has) {
  const Problem given = random_problem({2000, 4}, 2, false, 4);
  MemorySource source(given.table.view());
  const ensemble::Settings settings("random_forest", {{"n_estimators", 100'000}}, true);
  sapwood::Problem problem = problem_of(given, source);
  Context context({.threads = 3});
  problem.table = rank_table(context, source, given.table.schema, settings.ranking(4));
  Model model = ensemble::empty_model(problem, settings);
  size_t done = 0;
  const auto progress = [&](size_t trees) {
    if ((done += trees) >= 20) fail("enough.");
  };
  CHECK_THROWS(InvalidInput, "enough", ensemble::grow(context, problem, settings, model, progress));
  if (model.trees.empty()) return;  // the first tree's thread was held up throughout
  const ensemble::Settings fewer("random_forest", {{"n_estimators", std::ssize(model.trees)}},
                                 true);
  model.settings = fewer.in_force;
  CHECK(to_bytes(model) == to_bytes(grown(context, problem, fewer)));
}

}  // namespace
}  // namespace sapwood::test
