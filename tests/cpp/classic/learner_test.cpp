// The Python tests compare these learners with their references. Here they run under sanitizers.
#include "classic/learner.hpp"

#include "model/file.hpp"
#include "support/harness.hpp"
#include "support/machine.hpp"
#include "support/training.hpp"

namespace sapwood::test {
namespace {

struct Setup {
  const char* family;
  size_t classes;
  Parameters settings = {};
  bool predicts_means = true;  // and each training row reaches the leaf that counted it
};

Model fit(const Setup& setup, const Problem& problem, size_t threads, size_t batch_rows,
          Isa isa = chosen_isa()) {
  Context context({.threads = threads, .isa = isa});
  MemorySource source(problem.table.view(), batch_rows);
  Model empty_model;
  empty_model.family = setup.family;
  empty_model.settings = setup.settings;
  empty_model.schema = problem.table.schema;
  if (setup.classes > 0) empty_model.classes = {numbered_classes(setup.classes)};
  TreeExtras extras;
  extras.declared_classes = setup.classes;
  return TreeFit(context, empty_model, {source, {problem.targets, problem.weights}}, extras)
      .model();
}

// A leaf predicts the mean of its rows, so the predictions add up to what the targets do.
void check_totals(const Model& model, const Problem& problem) {
  const std::vector<double> scores = raw_scores(model, problem.table.view());
  for (size_t k = 0; k < model.outputs(); ++k) {
    double gap = 0;
    for (size_t row = 0; row < problem.targets.size(); ++row) {
      const double y = problem.targets[row], wanted = problem.classes > 0 ? y == double(k) : y;
      gap += problem.weights[row] * (scores[row * model.outputs() + k] - wanted);
    }
    CHECK_NEAR(gap, 0, 1e-6);
  }
}

void check(const Setup& setup, const TableShape& shape = {6000, 5, {4, 9, 40}}) {
  const Note note(setup.family, " with ", setup.classes, " classes");
  const Problem problem = random_problem(shape, setup.classes, true, 1);
  const Model model = fit(setup, problem, 1, kOneBatch);
  CHECK_LT(10, model.trees[0].nodes().size());
  CHECK(to_bytes(*from_bytes(to_bytes(fit(setup, problem, 4, 1000)))) == to_bytes(model));
  if (setup.predicts_means) check_totals(model, problem);
}

TEST(quinlans_trees_keep_the_totals_on_any_threads_and_batches) {
  check({"id3", 3}, {6000, 0, {20}});
  check({"c45", 3});
  check({"c45", 2, {{"prune", false}}});
}

TEST(chaid_keeps_the_totals_on_any_threads_and_batches) {
  check({"chaid", 3});
  check({"chaid", 0, {{"min_samples_leaf", 40}}});
}

TEST(cart_keeps_the_totals_on_any_threads_and_batches) {
  check({"cart", 3});
  check({"cart", 2, {{"criterion", "entropy"}, {"max_leaf_nodes", 50}}});
  check({"cart", 0, {{"splitter", "random"}, {"max_features", 3}}});
  check({"cart", 0, {{"criterion", "absolute_error"}, {"max_depth", 4}}, false});
  check({"cart", 2, {{"max_surrogates", 3}, {"ccp_alpha", "cv"}, {"cv", 2}}, false});
}

TEST(direct_cuts_are_the_same_on_any_instruction_set_and_threads) {
  for (const size_t classes : {0, 2, 5}) {
    const Problem problem = random_problem({250, 11}, classes, true, 1);
    for (const char* splitter : {"best", "random"}) {
      const Setup setup{"cart", classes, {{"splitter", splitter}}};
      const std::string expected = to_bytes(fit(setup, problem, 1, kOneBatch));
      for_each_isa(
          [&](Isa isa) { CHECK(to_bytes(fit(setup, problem, 3, kOneBatch, isa)) == expected); });
    }
  }
}

}  // namespace
}  // namespace sapwood::test
