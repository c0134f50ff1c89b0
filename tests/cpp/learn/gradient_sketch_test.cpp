#include "learn/gradient_sketch.hpp"

#include "support/harness.hpp"
#include "support/training.hpp"

namespace sapwood::test {
namespace {

Objective objective_of(Goal goal) {
  const LossDescriptor* loss = read_boost_settings({}, goal).loss.descriptor;
  return {{goal, loss}, loss->link};
}

TEST(a_projected_gradient_has_the_squared_norm_of_the_gradient_on_average) {
  constexpr uint64_t kRounds = 20'000;
  const double gradient[] = {3, -1, -2, 0.5, -0.5};
  // Centred weights span one dimension less than there are classes.
  for (const auto& [goal, factor] : {std::pair(Goal{0, 5}, 1.0), {Goal{5}, 5.0 / 4}}) {
    const Objective objective = objective_of(goal);
    double squares = 0;
    for (uint64_t round = 0; round < kRounds; ++round) {
      const auto weights = random_projection(objective, random_key(0, Purpose::kProjection, round));
      double projected = 0;
      for (size_t k = 0; k < 5; ++k) projected += weights[k].g * gradient[k];
      squares += projected * projected;
    }
    CHECK_NEAR(squares / kRounds, 14.5 * factor, 0.5);
  }
}

// In the first round all rows have the same Hessians, and the gradients differ only by class.
TEST(vector_leaves_have_the_splits_of_a_regression_tree_on_the_projected_classes) {
  const Problem classes = random_problem({2000, 4, {6}}, 5, false, 1);
  const auto weights = random_projection(objective_of({5}), random_key(7, Purpose::kProjection));
  Problem projected{classes.table};
  for (const double label : classes.targets) projected.targets.push_back(weights[size_t(label)].g);
  const Parameters given{{"n_estimators", 1},
                         {"max_depth", 3},
                         {"l2_regularization", 0},
                         {"multi_strategy", "multi_output_tree"},
                         {"random_state", 7}};
  Context context({});
  const Model found = train(context, classes, given), wanted = train(context, projected, given);
  CHECK_EQ(found.trees.size(), 1);
  CHECK_EQ(found.trees[0].width(), 5);
  CHECK_EQ(found.trees[0].nodes().size(), 15);
  for (NodeId id = 0; id < 15; ++id)
    CHECK_EQ(found.trees[0].nodes()[id].facts.rows, wanted.trees[0].nodes()[id].facts.rows);
  for (size_t i = 0; i < 7; ++i)
    CHECK_EQ(found.trees[0].rules()[i].feature, wanted.trees[0].rules()[i].feature);
}

}  // namespace
}  // namespace sapwood::test
