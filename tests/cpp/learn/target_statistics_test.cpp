#include "learn/target_statistics.hpp"

#include <cmath>

#include "support/harness.hpp"
#include "support/models.hpp"
#include "support/rng.hpp"
#include "support/training.hpp"

namespace sapwood::test {
namespace {

const Parameters kOneRound{{"category_statistics", true}, {"n_estimators", 1}};

// The count and the means of a row's cell, from every training row in it. The prior is one more
// row, with the mean weight and the whole table's mean targets.
std::vector<double> plain_statistics(const Problem& problem, Range training, InputColumns inputs,
                                     size_t row) {
  const auto agrees = [&](FeatureId id, size_t other) {
    return id == kNone || problem.table.columns[id][other] == problem.table.columns[id][row];
  };
  std::vector<double> statistics{0};
  for (size_t k = 0; k < (problem.classes > 2 ? problem.classes : 1); ++k) {
    double count = 0, weight = 0, sum = 0, all_weight = 0, all_sum = 0;
    for (size_t other = training.begin; other < training.end; ++other) {
      const double w = problem.weights.empty() ? 1 : problem.weights[other];
      const double y =
          problem.classes > 2 ? problem.targets[other] == double(k) : problem.targets[other];
      all_weight += w, all_sum += w * y;
      if (agrees(inputs.first, other) && agrees(inputs.second, other))
        ++count, weight += w, sum += w * y;
    }
    const auto rows = double(training.size());
    statistics[0] = count;
    statistics.push_back((sum + all_sum / rows) / (weight + all_weight / rows));
  }
  return statistics;
}

double squared_error(const Model& model, const Problem& problem, Range rows) {
  const std::vector<double> scores = raw_scores(model, problem.table.view(rows));
  double squares = 0;
  for (size_t i = 0; i < rows.size(); ++i)
    squares += std::pow(scores[i] - problem.targets[rows.begin + i], 2);
  return squares / double(rows.size());
}

TEST(statistics_are_the_counts_and_smoothed_means_of_the_training_rows) {
  const Range training{0, 600};
  for (const size_t classes : {0, 2, 3}) {
    const Note note(classes, " classes");
    const Problem problem = paired_problem({700, 1, {5, 40, 2, 50}}, classes, classes != 2, 1);
    Context context({});
    const Model model = train(context, problem, kOneRound, {kOneBatch, training, Range{600, 700}});
    CHECK_EQ(model.derived.transforms().size(),
             5);  // two columns of many levels, and the pairs among three
    for (size_t row = 550; row < 700; ++row) {
      std::vector<double> columns;
      for (const auto& column : problem.table.columns) columns.push_back(column[row]);
      const std::vector<double> found = plain_features(model, columns);
      size_t feature = columns.size();
      for (const Transform& transform : model.derived.transforms()) {
        for (const double wanted : plain_statistics(problem, training, inputs_of(transform), row)) {
          CHECK_NEAR(found[feature++], wanted, 1e-6);
        }
      }
      CHECK_EQ(feature, model.features());
    }
  }
}

TEST(a_training_row_does_not_see_its_own_target) {
  Problem problem = random_problem({3000, 0, {60, 80}}, 0, false, 2);
  Rng rng(3);
  for (double& y : problem.targets) y = rng.bell();
  Parameters given = kOneRound;
  given.insert({{"learning_rate", 1}, {"max_depth", 3}, {"metrics", "mean_squared_error"}});
  Context context({});
  // Most rows are alone in their pair's cell, so a leak would explain most of the variance.
  CHECK_LT(0.9, train(context, problem, given).history.at("train_mean_squared_error")[0]);
}

TEST(validation_rows_get_the_statistics_that_prediction_gives_them) {
  const Problem problem = paired_problem({3000, 2, {6, 40, 9, 12}}, 0, false, 4);
  const Range validation{2500, 3000};
  const Parameters given{
      {"category_statistics", true}, {"n_estimators", 30}, {"metrics", "mean_squared_error"}};
  Context context({});
  const Model model = train(context, problem, given, {kOneBatch, Range{0, 2500}, validation});
  CHECK(uses_pairs(model));
  const std::vector<double>& logged = model.history.at("validation_mean_squared_error");
  CHECK_NEAR(logged.back(), squared_error(model, problem, validation), 1e-12);
  CHECK_LT(logged.back(), 0.6 * logged.front());
}

TEST(a_warm_start_on_other_rows_keeps_the_statistics) {
  const Problem problem = paired_problem({1200, 2, {5, 40}}, 0, true, 5);
  Context context({});
  const Model earlier = train(context, problem, kOneRound, {kOneBatch, Range{0, 600}});
  const Range rows{600, 1200};
  Parameters given{{"n_estimators", 4}, {"metrics", "mean_squared_error"}};
  const Share share{.training = rows, .earlier = &earlier};
  CHECK_THROWS(InvalidInput, "without category_statistics", train(context, problem, given, share));
  given["category_statistics"] = true;
  const Model model = train(context, problem, given, share);
  CHECK(model.derived == earlier.derived);
  CHECK_LT(squared_error(model, problem, rows), squared_error(earlier, problem, rows));
}

}  // namespace
}  // namespace sapwood::test
