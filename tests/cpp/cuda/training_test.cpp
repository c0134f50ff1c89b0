// These run on the library that SAPWOOD_TEST_CUDA_LIBRARY names, or else on the emulation.
#include "support/training.hpp"

#include <cstdlib>

#include "model/file.hpp"
#include "support/harness.hpp"
#include "support/machine.hpp"

namespace sapwood::test {
namespace {

Device& gpu() {
  const char* real = std::getenv("SAPWOOD_TEST_CUDA_LIBRARY");
  return open_device(real ? real : SAPWOOD_EMULATED_CUDA);
}

// Returns the model that the GPU and the CPU agree on.
Model check_same_bytes(const Problem& problem, Parameters given, Share share = {}) {
  given.insert({"n_estimators", 2});
  Context context({});
  const Model expected = train(context, problem, given, share);
  share.device = &gpu();
  CHECK(to_bytes(train(context, problem, given, share)) == to_bytes(expected));
  return expected;
}

size_t splits_on(const Model& model, FeatureId feature) {
  size_t count = 0;
  for (const Tree& tree : model.trees) {
    for (const Node& node : tree.nodes())
      count += !node.is_leaf() && tree.rules(node)[0].feature == feature;
  }
  return count;
}

TEST(every_loss_and_growth_gives_the_same_bytes) {
  const Parameters growths[] = {
      {{"max_depth", 4}, {"l1_regularization", 0.5}, {"min_split_gain", 0.2}},
      {{"max_leaf_nodes", 12}, {"subsample", 0.6}, {"max_features", 0.7}, {"l2_regularization", 0}},
      {{"max_leaf_nodes", 7}, {"grow_policy", "depthwise"}, {"min_child_weight", 30}}};
  for (const size_t classes : {0, 2, 3}) {
    for (const bool weighted : {false, true}) {
      const Problem problem = random_problem({2500, 4, {5, 40}}, classes, weighted, classes);
      for (Parameters given : growths) {
        const Note note(classes, " classes, weighted ", int{weighted}, ", ", given.begin()->first);
        given["metrics"] = "loss";
        const Share share{.training = Range{0, 2200}, .validation = Range{2200, 2500}};
        CHECK_LT(6, check_same_bytes(problem, given, share).trees.back().nodes().size());
      }
    }
  }
}

TEST(any_number_of_rows_gives_the_same_bytes) {
  for (const size_t rows : {1, 2, 31, 33, 255, 257, 2047, 2048, 2049, 4095, 4096, 4097, 8191}) {
    const Note note(rows, " rows");
    const Problem problem = random_problem({rows, 2, {4}}, rows % 2 ? 0 : 2, rows % 3 == 0, rows);
    check_same_bytes(problem, {{"max_depth", 3}, {"min_samples_leaf", 1}});
    check_same_bytes(problem, {{"max_depth", 2}, {"min_samples_leaf", 1}, {"subsample", 0.3}});
  }
}

TEST(any_number_of_columns_gives_the_same_bytes) {
  for (const size_t columns : {1, 3, 31, 32, 33, 70}) {
    const Note note(columns, " columns");
    Problem problem = random_problem({300, columns}, 0, false, columns);
    std::reverse(problem.table.columns.begin(), problem.table.columns.end());  // the signal is last
    CHECK_LT(0, splits_on(check_same_bytes(problem, {{"max_depth", 3}}), FeatureId(columns - 1)));
    check_same_bytes(problem, {{"max_depth", 3}, {"max_features", 0.1}});
  }
}

TEST(any_number_of_levels_gives_the_same_bytes) {
  for (const size_t levels : {2, 32, 33, 255, 256, 3000}) {
    const Note note(levels, " levels");
    const Problem problem =
        random_problem({2000 + 10 * levels, 0, {3, levels}}, 0, levels % 2, levels);
    CHECK_LT(0, splits_on(check_same_bytes(problem, {{"max_depth", 4}, {"subsample", 0.8}}), 1));
    check_same_bytes(problem, {{"max_depth", 3}, {"split_noise", 2.0}});
  }
}

TEST(narrow_cells_and_an_outliers_wide_ones_give_the_same_bytes) {
  Problem problem = random_problem({33'000, 31, {7, 300}}, 2, false, 5);
  check_same_bytes(problem, {{"max_depth", 4}});
  problem.weights.assign(33'000, 1);
  problem.weights[17] = 1e9;
  check_same_bytes(problem, {{"max_depth", 2}, {"n_estimators", 1}});
}

TEST(ties_between_columns_and_between_cuts_go_the_same_way) {
  Problem problem;
  std::vector<double> x, levels;
  for (size_t row = 0; row < 800; ++row) {
    x.push_back(row % 8 == 7 ? kNaN : double(row % 8));
    levels.push_back(double(row % 8));
    problem.targets.push_back(double(row % 8 % 3 == 0));
  }
  for (int copy = 0; copy < 20; ++copy) {
    problem.table.add(x);
    problem.table.add(levels, 8);
  }
  check_same_bytes(problem, {{"max_depth", 4}});
  check_same_bytes(problem, {{"max_depth", 4}, {"max_features", 0.05}, {"n_estimators", 6}});
}

TEST(a_missing_value_that_only_unsampled_rows_have_follows_the_heavier_child) {
  Problem problem = random_problem({600, 1}, 0, false, 6);
  for (size_t row = 0; row < 4; ++row) problem.table.columns[0][row] = kNaN;
  check_same_bytes(problem, {{"max_depth", 3}, {"subsample", 0.3}, {"n_estimators", 12}});
}

TEST(a_tree_too_large_for_shared_memory_or_the_pool_gives_the_same_bytes) {
  const ScopedVariable little_memory("SAPWOOD_EMULATED_GPU", "8");
  Problem problem = random_problem({1500, 1}, 0, true, 7);
  const Parameters unlimited{{"max_depth", {}},
                             {"max_leaf_nodes", {}},
                             {"n_estimators", 1},
                             {"min_samples_leaf", 1},
                             {"l2_regularization", 0}};
  problem.table.add(problem.targets);
  problem.table.add(problem.weights);
  CHECK_LT(2048, check_same_bytes(problem, unlimited).trees[0].nodes().size());
}

TEST(a_table_with_nothing_to_learn_gives_the_same_bytes) {
  Problem problem{{}, 0, std::vector(100, 2.0)};
  problem.table.add(std::vector(100, 1.0));
  check_same_bytes(problem, {});
}

TEST(every_kind_of_fit_gives_the_same_bytes_or_is_refused_by_name) {
  for (Variant& variant : variants({800, 4, {5, 40}, 24})) {
    const Note note(variant.name);
    variant.parameters["n_estimators"] = 3;
    const Share share{.training = Range{0, 700}, .validation = Range{700, 800}};
    if (variant.uses_bins) {
      const Model model = check_same_bytes(variant.problem, variant.parameters, share);
      CHECK_LT(4, model.trees.back().nodes().size());
      CHECK_EQ(uses_pairs(model), variant.parameters.contains("category_statistics"));
    } else {
      CHECK_THROWS(InvalidInput, "cannot train on device='cuda'",
                   check_same_bytes(variant.problem, variant.parameters));
    }
  }
}

TEST(a_warm_start_from_a_model_of_other_rows_gives_the_same_bytes) {
  Context context({});
  const Model earlier =
      train(context, random_problem({900, 3, {6}}, 2, false, 1), {{"n_estimators", 2}});
  check_same_bytes(random_problem({700, 3, {6}}, 2, true, 2),
                   {{"n_estimators", 4}, {"max_depth", 3}}, {.earlier = &earlier});
}

TEST(a_symmetric_tree_too_large_for_the_pool_gives_the_same_bytes) {
  const ScopedVariable little_memory("SAPWOOD_EMULATED_GPU", "8");
  const Parameters given{
      {"grow_policy", "symmetric"}, {"max_depth", 8}, {"min_samples_leaf", 1}, {"n_estimators", 1}};
  CHECK_LT(
      100,
      check_same_bytes(random_problem({1500, 3, {4}}, 0, false, 8), given).trees[0].nodes().size());
}

TEST(several_workers_are_refused_by_name) {
  const Problem problem = random_problem({100, 2}, 0, false, 9);
  on_workers(2, [&](Communicator& workers) {
    Context context({.communicator = &workers});
    CHECK_THROWS(InvalidInput, "several workers", train(context, problem, {}, {.device = &gpu()}));
  });
}

}  // namespace
}  // namespace sapwood::test
