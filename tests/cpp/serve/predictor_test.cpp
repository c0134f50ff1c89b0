#include "serve/predictor.hpp"

#include <cmath>

#include "support/harness.hpp"
#include "support/machine.hpp"
#include "support/models.hpp"

namespace sapwood::test {
namespace {

using Method = CompiledTree::Method;

uint32_t branch_by(const Tree& tree, const Node& node, const Rule& rule, double value) {
  if (std::isnan(value)) return kNone;
  if (uses_thresholds(rule.kind)) {
    const auto cuts = tree.thresholds(rule);
    uint32_t branch = 0;
    while (branch < cuts.size() && value > cuts[branch]) ++branch;
    return rule.kind == RuleKind::kThresholds ? branch : node.children - 1 - branch;
  }
  if (value < 0) return kNone;
  const auto level = static_cast<size_t>(value);
  const auto words = tree.level_words(rule);
  if (rule.kind == RuleKind::kListedLevels) {
    for (size_t i = 0; i < words.size() / 2; ++i) {
      if (words[i] == level) return words[words.size() / 2 + i];
    }
    return words.size() % 2 == 1 ? words.back() : kNone;
  }
  if (level / 32 >= words.size() || (words[level / 32] & 1u << level % 32) == 0) return kNone;
  return rule.kind == RuleKind::kLeftSubset ? 0 : 1;
}

// Adds a share of the row's values to `scores`. Returns the last node that the share reaches whole.
NodeId follow(const Tree& tree, NodeId id, const std::vector<double>& row, double share,
              double* scores) {
  const Node& node = tree.nodes()[id];
  uint32_t branch = kNone;
  for (const Rule& rule : tree.rules(node)) {
    if (branch == kNone) branch = branch_by(tree, node, rule, row[rule.feature]);
  }
  if (branch == kNone) branch = node.is_leaf() ? kStopHere : node.unplaced;
  if (branch < node.children) return follow(tree, node.first_child + branch, row, share, scores);
  if (branch == kStopHere) {
    for (uint32_t k = 0; k < tree.width(); ++k)
      scores[tree.first_output() + k] += share * tree.value(id, k);
    return id;
  }
  const auto weight = [&](uint32_t child) {
    return tree.nodes()[node.first_child + child].facts.weight;
  };
  double total = 0;
  for (uint32_t child = 0; child < node.children; ++child) total += weight(child);
  for (uint32_t child = 0; child < node.children; ++child) {
    follow(tree, node.first_child + child, row, share * (weight(child) / total), scores);
  }
  return id;
}

struct Answers {
  std::vector<double> scores;
  std::vector<NodeId> leaves;
};

Answers recurse(const Model& model, const Table& table) {
  Answers answers;
  for (size_t i = 0; i < table.rows(); ++i) {
    std::vector<double> row, scores = model.base_scores;
    for (const std::vector<double>& column : table.columns) row.push_back(column[i]);
    row = plain_features(model, row);
    for (const Tree& tree : model.trees)
      answers.leaves.push_back(follow(tree, 0, row, 1, scores.data()));
    answers.scores.insert(answers.scores.end(), scores.begin(), scores.end());
  }
  return answers;
}

Answers ask(const Predictor& predictor, const Table& table, Context::Options options,
            Output output = Output::kRawScores) {
  Context context(std::move(options));
  Answers answers{std::vector<double>(table.rows() * predictor.width(output)),
                  std::vector<NodeId>(table.rows() * predictor.model().trees.size())};
  predictor.predict(context, table.view(), output, answers.scores);
  predictor.apply(context, table.view(), answers.leaves);
  return answers;
}

// Small batches are always walked, so this checks the walk on each model too.
void check_against_recursion(const Model& model) {
  const Predictor predictor(freeze(model));
  for (const size_t rows : {0, 1, 11, 12, 256, 257, 1500}) {
    const Note note(rows, " rows");
    const Table table = random_rows(model.schema, rows, rows);
    const Answers expected = recurse(model, table);
    for_each_isa([&](Isa isa) {
      const Answers found = ask(predictor, table, {3, isa});
      CHECK_ITEMS(found.leaves, expected.leaves);
      CHECK_ITEMS(found.scores, expected.scores);
    });
  }
}

void check_method(const Model& model, Method method) {
  for (const CompiledTree& tree : compile(model).trees) CHECK_EQ(tree.method, method);
  check_against_recursion(model);
}

TEST(masked_traversal_equals_plain_recursion) {
  check_method(random_model({{0}, {1}, {7}, {30, false, 3}, {128}, {255, false, 2}}, 1),
               Method::kMasked);
}

TEST(trees_that_share_their_tests_use_bitvectors_and_equal_plain_recursion) {
  CHECK_EQ(compile(random_model({{14}, {16}}, 1)).bitvectors.trees.size(), 0u);
  Model model = random_model(
      {{0}, {3}, {14}, {15}, {16}, {63, false, 3}, {64}, {127}, {128}, {200}, {255}}, 1);
  for (const auto once = model.trees; model.trees.size() < 3 * once.size();)
    model.trees.insert(model.trees.end(), once.begin(), once.end());
  CHECK_EQ(compile(model).bitvectors.trees.size(), model.trees.size());
  check_against_recursion(model);
}

// Bitvectors serve only a whole model, so even the largest of these trees use masked traversal.
TEST(a_range_of_trees_equals_plain_recursion) {
  Model model = random_model({{30, false, 3}, {128}, {255, false, 2}, {7}}, 1);
  const Predictor predictor(freeze(model));
  const Table table = random_rows(model.schema, 700, 2);
  model.trees.pop_back();
  const std::vector<double> expected = recurse(model, table).scores;
  for_each_isa([&](Isa isa) {
    Context context({3, isa});
    std::vector<double> found(expected.size());
    predictor.predict(context, table.view(), Output::kRawScores, found, {.trees = {0, 3}});
    CHECK_ITEMS(found, expected);
  });
}

TEST(interleaved_traversal_equals_plain_recursion) {
  check_method(random_model({{256}, {700, false, 3}}, 2), Method::kInterleaved);
}

TEST(multiway_nodes_surrogates_and_shared_rows_equal_plain_recursion) {
  check_method(random_model({{5, true}, {20, true, 3}, {60, true, 2}, {200, true}}, 3),
               Method::kLevelWise);
}

TEST(a_lone_tree_with_thousands_of_distinct_splits_is_traversed_level_wise) {
  check_method(random_model({{6000}}, 8), Method::kLevelWise);
}

TEST(a_feature_may_have_more_thresholds_than_a_byte_ranks) {
  const Model model = random_model(std::vector(200, TreeShape{25}), 4);
  CHECK_LE(3, compile(model).features[0].ranks.size());
  check_against_recursion(model);
}

TEST(a_feature_may_have_more_thresholds_than_one_search_takes) {
  Model model = random_model({}, 4);
  for (uint32_t i = 0; i < 66'000; ++i) {
    Tree& stump = model.trees.emplace_back(i % 3, 1);
    stump.add_node({2, 2, 1}, std::vector{0.0});
    stump.branch(2, i % 2);
    stump.add_rule(0, RuleKind::kThresholds, std::vector{i / 1024.0 - 32});
    for (const double value : {1.0, 2.0}) stump.add_node({1, 1, 0}, std::vector{value});
  }
  CHECK_EQ(compile(model).features[0].searches.size(), 2u);
  Table table = random_rows(model.schema, 12, 5);
  const double edge = 256 * 254 / 1024.0 - 32;  // the second search's first threshold
  table.columns[0] = {kNaN,        -kInfinity,        -32,  -31.75,      0,     31,
                      edge - 1e-3, edge - 1 / 1024.0, edge, edge + 1e-4, 32.25, kInfinity};
  CHECK_ITEMS(ask(Predictor(freeze(model)), table, {}).scores, recurse(model, table).scores);
}

TEST(trees_that_test_derived_columns_equal_plain_recursion) {
  check_method(random_model_with_statistics({{1}, {7}, {30, false, 3}, {128}}, 1), Method::kMasked);
  check_method(random_model_with_statistics({{256}, {700, false, 3}}, 2), Method::kInterleaved);
  check_method(random_model_with_statistics({{9000}}, 3), Method::kLevelWise);
}

Model mixed_model() {
  return random_model({{9}, {20, true, 3}, {300}, {40, false, 2}, {8, true}}, 5);
}

TEST(one_model_may_mix_the_methods) { check_against_recursion(mixed_model()); }

TEST(a_model_too_large_for_the_cache_equals_plain_recursion) {
  const Model model = random_model(std::vector(70, TreeShape{500, false, 3}), 9);
  const Table table = random_rows(model.schema, 4500, 10);
  const Answers expected = recurse(model, table);
  const Answers found = ask(Predictor(freeze(model)), table, {.threads = 2});
  CHECK_ITEMS(found.leaves, expected.leaves);
  CHECK_ITEMS(found.scores, expected.scores);
}

TEST(probabilities_follow_from_the_raw_scores) {
  Model model = mixed_model();
  const Table table = random_rows(model.schema, 100, 6);
  std::vector<double> raw = recurse(model, table).scores;
  std::vector<double> found = ask(Predictor(freeze(model)), table, {}, Output::kLinked).scores;
  for (size_t i = 0; i < raw.size(); ++i) {
    const double* row = &raw[i / 3 * 3];
    CHECK_NEAR(found[i],
               std::exp(raw[i]) / (std::exp(row[0]) + std::exp(row[1]) + std::exp(row[2])), 1e-14);
  }
  model.trees.clear();
  model.link = Link::kLogistic;
  model.classes[0].labels.resize(2);
  for (const double score : {-40.0, -1.0, 0.0, 2.0, 40.0}) {
    model.base_scores = {score};
    for_each_isa([&](Isa isa) {
      found = ask(Predictor(freeze(model)), table, {1, isa}, Output::kLinked).scores;
      for (size_t i = 0; i < found.size(); ++i)
        CHECK_NEAR(found[i] * (1 + std::exp(i % 2 ? -score : score)), 1, 1e-14);
    });
  }
}

TEST(eight_threads_with_one_predictor_get_the_serial_answers) {
  const Model model = mixed_model();
  const Predictor predictor(freeze(model));  // not yet compiled, so the threads race to do that
  on_threads(8, [&](size_t caller) {
    const Table table = random_rows(model.schema, 1 + 200 * caller, caller);
    const Answers expected = recurse(model, table);
    for (size_t loop = 0; loop < 5; ++loop) {
      const Answers found = ask(predictor, table, {.threads = 1 + loop % 2});
      CHECK_ITEMS(found.scores, expected.scores);
      CHECK_ITEMS(found.leaves, expected.leaves);
    }
  });
}

TEST(a_table_or_an_output_of_the_wrong_shape_is_refused) {
  const Predictor predictor(freeze(mixed_model()));
  Table table = random_rows(predictor.model().schema, 4, 7);
  Context context({});
  CHECK_THROWS(InvalidInput, "wrong size",
               predictor.predict(context, table.view(), Output::kLinked, {}));
  CHECK_THROWS(InvalidInput, "wrong size", predictor.apply(context, table.view(), {}));
  table.columns.pop_back();
  CHECK_THROWS(InvalidInput, "has 4 columns, and the model needs 5", ask(predictor, table, {}));
}

}  // namespace
}  // namespace sapwood::test
