#include <cmath>

#include "model/file.hpp"
#include "serve/predictor.hpp"
#include "support/harness.hpp"
#include "support/training.hpp"

namespace sapwood::test {
namespace {

TEST(a_leaf_takes_a_newton_step_on_the_rows_that_prediction_sends_to_it) {
  for (const size_t classes : {0, 2}) {
    const Problem problem = random_problem({3000, 4, {6, 300}}, classes, true, 1);
    Context context({});
    const Model model = train(context, problem,
                              {{"n_estimators", 1},
                               {"learning_rate", 0.3},
                               {"l1_regularization", 0.5},
                               {"l2_regularization", 4}});
    const Tree& tree = model.trees[0];
    CHECK_EQ(tree.nodes().size(), 61);
    std::vector<NodeId> leaves(3000);
    Predictor(freeze(model)).apply(context, problem.table.view(), leaves);

    const double base = model.base_scores[0], mean = classes ? 1 / (1 + std::exp(-base)) : base;
    double whole_g = 0;
    for (NodeId id = 0; id < tree.nodes().size(); ++id) {
      if (!tree.nodes()[id].is_leaf()) continue;
      double rows = 0, weight = 0, g = 0;
      for (size_t row = 0; row < leaves.size(); ++row) {
        if (leaves[row] != id) continue;
        ++rows;
        weight += problem.weights[row];
        g += problem.weights[row] * (mean - problem.targets[row]);
      }
      const double h = classes ? weight * mean * (1 - mean) : weight;
      CHECK_EQ(tree.nodes()[id].facts.rows, rows);
      CHECK_LE(20, rows);
      CHECK_NEAR(tree.nodes()[id].facts.weight, weight, 1e-4);
      CHECK_NEAR(tree.value(id), -0.3 * (g - std::clamp(g, -0.5, 0.5)) / (h + 4), 1e-6);
      whole_g += g;
    }
    CHECK_NEAR(whole_g, 0, 1e-4);  // the base score is the best constant
  }
}

TEST(smoothing_gives_each_node_more_weight_at_its_parents_value) {
  const Problem problem = random_problem({1000, 4, {6}}, 0, true, 1);
  Context context({});
  const Tree plain = train(context, problem, {{"n_estimators", 1}}).trees[0];
  const Tree smooth =
      train(context, problem, {{"n_estimators", 1}, {"leaf_smoothing", 30}}).trees[0];
  CHECK_EQ(smooth.nodes().size(), plain.nodes().size());
  CHECK_EQ(smooth.value(0), plain.value(0));
  for (NodeId id = 0; id < plain.nodes().size(); ++id) {
    const Node node = plain.nodes()[id];
    for (NodeId child = node.first_child; child < node.first_child + node.children; ++child) {
      const double weight = plain.nodes()[child].facts.weight;
      CHECK_NEAR(smooth.value(child),
                 (weight * plain.value(child) + 30 * smooth.value(id)) / (weight + 30), 1e-14);
    }
  }
}

TEST(the_logged_errors_are_those_of_the_saved_model) {
  const Problem problem = random_problem({3000, 4, {6, 300}}, 0, false, 2);
  const Range training{0, 2000}, validation{2000, 3000};
  Context context({});
  const Model model =
      train(context, problem,
            {{"n_estimators", 30}, {"subsample", 0.6}, {"metrics", "mean_squared_error"}},
            {kOneBatch, training, validation});
  for (const auto& [name, rows] : {std::pair("train_", training), {"validation_", validation}}) {
    const std::vector<double> scores = raw_scores(model, problem.table.view(rows));
    double squares = 0;
    for (size_t i = 0; i < rows.size(); ++i)
      squares += std::pow(scores[i] - problem.targets[rows.begin + i], 2);
    const std::vector<double>& logged = model.history.at(text(name, "mean_squared_error"));
    CHECK_NEAR(logged.back(), squares / double(rows.size()), 1e-12);
    CHECK_LT(logged.back(), 0.6 * logged.front());
  }
}

TEST(early_stopping_keeps_the_best_round) {
  const Problem problem = random_problem({600, 4}, 2, false, 3);
  const Parameters given{{"learning_rate", 0.5}, {"early_stopping", true}, {"n_iter_no_change", 4}};
  Context context({});
  const Model model = train(context, problem, given, {kOneBatch, Range{0, 400}, Range{400, 600}});
  const std::vector<double>& losses = model.history.at("validation_log_loss");
  CHECK_EQ(model.trees.size(), std::min_element(losses.begin(), losses.end()) - losses.begin() + 1);
  CHECK_EQ(losses.size(), model.trees.size() + 4);
  CHECK_THROWS(InvalidInput, "needs validation rows", train(context, problem, given));
}

TEST(close_and_extreme_values_can_be_told_apart) {
  const std::vector<double> levels{-kInfinity, 0,       1e-40,     1,   1 + 0x1p-52,
                                   1e308,      1.7e308, kInfinity, kNaN};
  for (const double scale : {1e-9, 1.0, 1e25}) {
    Problem problem;
    std::vector<double> values;
    for (size_t level = 0; level < levels.size(); ++level) {
      values.insert(values.end(), 50, levels[level]);
      problem.targets.insert(problem.targets.end(), 50, scale * double(level));
    }
    problem.table.add(values);
    Context context({});
    const Model model = train(context, problem, {{"n_estimators", 30}, {"learning_rate", 0.5}});
    const std::vector<double> scores = raw_scores(model, problem.table.view());
    for (size_t row = 0; row < scores.size(); ++row)
      CHECK_NEAR(scores[row], problem.targets[row], 0.05 * scale);
  }
}

// Weights rule out the cells for unit Hessians, and the size makes narrow cells the first choice.
TEST(one_outlier_does_not_flatten_the_other_gradients) {
  Problem problem = random_problem({34'000, 33}, 0, true, 6);
  const size_t rows = problem.table.rows();
  problem.weights[0] = problem.weights[1] = 1;
  problem.targets[0] = 1e9;
  problem.targets[1] = -1e9;  // so that the mean stays where it was
  problem.table.columns[32][0] = kInfinity;
  problem.table.columns[32][1] = -kInfinity;
  Context context({});
  const Model model =
      train(context, problem, {{"n_estimators", 1}, {"learning_rate", 1}, {"min_samples_leaf", 1}});
  const std::vector<double> scores = raw_scores(model, problem.table.view());
  double squares = 0;
  for (size_t row = 2; row < rows; ++row)
    squares += std::pow(scores[row] - problem.targets[row], 2);
  CHECK_LT(squares / double(rows), 0.8);  // the noise's variance is 0.25, and the target's about 2
}

TEST(a_poll_that_throws_at_any_point_leaves_the_finished_rounds_usable) {
  struct Interrupt : std::exception {};
  const Problem problem = random_problem({300, 3}, 3, false, 4);
  const Parameters given{{"n_estimators", 5}, {"max_depth", 2}, {"metrics", "loss"}};
  size_t polls = 0, fatal_poll = 0;
  Context context({.poll = [&] {
    if (++polls == fatal_poll) throw Interrupt();
  }});
  Booster whole = make_booster(context, problem, given);
  whole.step();
  const std::string one_round = to_bytes(whole.model());
  polls = 0;
  whole.step();
  const size_t polls_in_round = polls;
  CHECK_LT(0, polls_in_round);
  for (size_t stop = 1; stop <= polls_in_round; ++stop) {
    fatal_poll = 0;
    Booster booster = make_booster(context, problem, given);
    booster.step();
    fatal_poll = polls + stop;
    CHECK_THROWS(Interrupt, "", booster.step());
    CHECK(to_bytes(booster.model()) == one_round);
    CHECK_THROWS(InvalidInput, "cannot go on", booster.step());
  }
}

TEST(a_bad_target_or_weight_is_refused_with_its_row) {
  Context context({});
  Problem problem = random_problem({50, 1}, 2, true, 5);
  for (const double weight : {-5.0, kNaN, kInfinity}) {
    problem.weights[9] = weight;
    CHECK_THROWS(InvalidInput, "weight of row 9", train(context, problem, {}));
  }
  for (const double label : {-1.0, 0.5, 2.0, kNaN}) {
    problem.targets[7] = label;
    CHECK_THROWS(InvalidInput, "target of row 7", train(context, problem, {}));
  }
}

}  // namespace
}  // namespace sapwood::test
