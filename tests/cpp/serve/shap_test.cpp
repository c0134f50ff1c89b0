#include "serve/shap.hpp"

#include <bit>
#include <cmath>

#include "serve/predictor.hpp"
#include "serve/walk.hpp"
#include "support/harness.hpp"
#include "support/machine.hpp"
#include "support/models.hpp"

namespace sapwood::test {
namespace {

constexpr size_t kFeatures = 5, kOutputs = 3, kSets = 1 << kFeatures;

// The coalition values that shap.hpp defines, for a sum of trees, by recursion.
struct Game {
  const Model& model;
  const Table& table;
  size_t row;
  const Table* background = nullptr;
  size_t background_row = 0;

  // The row, with the background's values in the columns that are not known.
  std::vector<double> hybrid(size_t known) const {
    std::vector<double> columns;
    for (size_t j = 0; j < kFeatures; ++j) {
      columns.push_back(known >> j & 1 || !background ? table.columns[j][row]
                                                      : background->columns[j][background_row]);
    }
    return columns;
  }

  size_t columns_of(FeatureId feature) const {
    const InputColumns inputs = model.input_columns(feature);
    return size_t{1} << inputs.first | (inputs.is_pair() ? size_t{1} << inputs.second : 0);
  }

  double follow(const Tree& tree, NodeId id, size_t known, uint32_t output) const {
    const Node node = tree.nodes()[id];
    if (node.is_leaf()) return tree.value(id, output);
    const FeatureId tested = tree.rules(node)[0].feature;
    const bool is_known = (columns_of(tested) & ~known) == 0;
    const size_t own = model.is_derived(tested) ? known : is_known ? kSets - 1 : 0;
    const std::vector<double> values = plain_features(model, hybrid(own));
    const auto value_of = [&](FeatureId j) { return values[j]; };
    const uint32_t branch = is_known || background ? branch_taken(tree, node, value_of) : kShareOut;
    if (branch == kStopHere) return tree.value(id, output);
    if (branch != kShareOut) return follow(tree, node.first_child + branch, known, output);
    double sum = 0, total = 0;
    for (NodeId child = node.first_child; child < node.first_child + node.children; ++child) {
      sum += tree.nodes()[child].facts.weight * follow(tree, child, known, output);
      total += tree.nodes()[child].facts.weight;
    }
    return sum / total;
  }

  // By set of known features.
  std::vector<double> worths(uint32_t output) const {
    std::vector<double> all(kSets, model.base_scores[output]);
    for (const Tree& tree : model.trees) {
      const uint32_t own = output - tree.first_output();
      for (size_t known = 0; known < kSets && own < tree.width(); ++known) {
        all[known] += follow(tree, 0, known, own);
      }
    }
    return all;
  }
};

// The Shapley value of one feature, or the Shapley interaction index of two.
double shapley(const std::vector<double>& worths, size_t players) {
  const int others = int{kFeatures} - std::popcount(players);
  double sum = 0;
  for (size_t set = 0; set < kSets; ++set) {
    const int size = std::popcount(set & ~players);
    const double sign = std::popcount(players & ~set) % 2 == 1 ? -1 : 1;
    sum += sign * worths[set] * std::tgamma(size + 1) * std::tgamma(others - size + 1);
  }
  return sum / std::tgamma(others + 2);
}

// Path-dependent values, interventional ones and interactions.
struct Answers {
  std::vector<double> values, against, pairs;
};

Answers ask(const FrozenModel& model, const TableView& table, const TableView& background,
            Context::Options options) {
  Context context(std::move(options));
  const Explainer explainer(context, model);
  const std::vector<double> sized(table.rows * table.columns.size() * model->outputs(), kNaN);
  Answers answers{sized, sized, std::vector(sized.size() * table.columns.size(), kNaN)};
  explainer.values(context, table, {}, answers.values);
  explainer.values(context, table, {&background, 1}, answers.against);
  explainer.interactions(context, table, answers.pairs);
  return answers;
}

void check_against_brute_force(const FrozenModel& model, size_t rows) {
  const Table table = random_rows(model->schema, rows, 1),
              others = random_rows(model->schema, 2, 2);
  const Answers found = ask(model, table.view(), others.view(), {});
  for (size_t row = 0; row < rows; ++row) {
    for (uint32_t k = 0; k < kOutputs; ++k) {
      const auto worths = Game{*model, table, row}.worths(k);
      const auto first = Game{*model, table, row, &others, 0}.worths(k);
      const auto second = Game{*model, table, row, &others, 1}.worths(k);
      CHECK_NEAR(expected_scores(*model)[k], worths[0], 1e-12);
      for (size_t i = 0; i < kFeatures; ++i) {
        const size_t place = row * kFeatures + i, own = size_t{1} << i;
        CHECK_NEAR(found.values[place * kOutputs + k], shapley(worths, own), 1e-12);
        CHECK_NEAR(found.against[place * kOutputs + k],
                   (shapley(first, own) + shapley(second, own)) / 2, 1e-12);
        for (size_t j = 0; j < i; ++j) {
          CHECK_NEAR(found.pairs[(place * kFeatures + j) * kOutputs + k],
                     shapley(worths, own | size_t{1} << j) / 2, 1e-12);
        }
      }
    }
  }
}

// A chain that splits each of its columns in turn, with a leaf on the left of each split.
FrozenModel chain(uint32_t depth, uint32_t columns) {
  Model model;
  model.schema.add_plain(columns);
  model.base_scores = {1};
  Tree& tree = model.trees.emplace_back(0, 1);
  for (uint32_t level = 0; level <= depth; ++level) {
    const double value = std::sin(level), cut = level / 16.0 - 51;
    if (level > 0) tree.add_node({1, 1.0 + level % 7 * 100}, {&value, 1});
    tree.add_node({1, 300}, {&cut, 1});
    if (level == depth) break;
    tree.branch(2, 1);
    tree.add_rule(level % columns, RuleKind::kThresholds, {&cut, 1});
  }
  return freeze(std::move(model));
}

TEST(quadrature_is_exact_below_twice_its_points) {
  for (const size_t count : {1, 2, 7, 8, 9, 600}) {
    const std::vector<QuadraturePoints> rule = gauss_legendre(count);
    for (const double degree : {0.0, double(count), double(2 * count - 1)}) {
      double sum = 0;
      for (const QuadraturePoints& points : rule) {
        for (size_t q = 0; q < QuadraturePoints::kMost; ++q) {
          sum += points.weight[q] * std::pow(points.at[q], degree);
        }
      }
      CHECK_NEAR(sum, 1 / (degree + 1), 1e-13);
    }
  }
}

TEST(shap_equals_brute_force_on_every_kind_of_node) {
  for (uint64_t seed = 0; seed < 4; ++seed) {
    const Note note("seed ", seed);
    const auto model =
        freeze(random_model({{0}, {1}, {25}, {2, true}, {12, true}, {9, true, 3}}, seed));
    check_against_brute_force(model, seed == 0 ? 1 : 5);
  }
}

TEST(shap_equals_brute_force_with_statistics_of_columns_and_pairs) {
  for (uint64_t seed = 0; seed < 6; ++seed) {
    const Note note("seed ", seed);
    const auto model =
        freeze(random_model_with_statistics({{1}, {2}, {3}, {25}, {40, false, 3}}, seed));
    check_against_brute_force(model, seed == 0 ? 1 : 5);
  }
}

TEST(shap_equals_brute_force_with_two_transforms_of_the_same_pair) {
  Model model = random_model_with_statistics({{60}}, 1);
  auto all = model.derived.all_of_kind<TargetStatistics>();
  all[3] = all[2];
  std::ranges::reverse(all[3].values);
  model.derived = {};
  for (const TargetStatistics& statistics : all) model.derived.add(statistics);
  check_against_brute_force(freeze(model), 5);
}

TEST(interventional_values_with_statistics_are_those_of_predictions_for_hybrid_rows) {
  const FrozenModel model = freeze(random_model_with_statistics({{1}, {4}, {63}, {300}}, 7));
  const Table table = random_rows(model->schema, 70, 1), others = random_rows(model->schema, 66, 2);
  const std::vector<double> found = ask(model, table.view(), others.view(), {}).against;
  const Predictor predictor(model);
  Context context({});
  std::vector<double> scores(others.rows() * kOutputs);
  for (size_t row = 0; row < table.rows(); row += 3) {
    std::vector worths(kOutputs, std::vector<double>(kSets));
    for (size_t known = 0; known < kSets; ++known) {
      Table hybrids = others;
      for (size_t j = 0; j < kFeatures; ++j) {
        if (known >> j & 1) std::ranges::fill(hybrids.columns[j], table.columns[j][row]);
      }
      predictor.predict(context, hybrids.view(), Output::kRawScores, scores);
      for (size_t i = 0; i < scores.size(); ++i) {
        worths[i % kOutputs][known] += scores[i] / double(others.rows());
      }
    }
    for (size_t i = 0; i < kFeatures * kOutputs; ++i) {
      CHECK_NEAR(found[row * kFeatures * kOutputs + i],
                 shapley(worths[i % kOutputs], size_t{1} << i / kOutputs), 1e-12);
    }
  }
}

TEST(shap_is_the_same_on_any_threads_instruction_set_and_batch) {
  std::vector<TreeShape> shapes(50, {100});
  shapes.push_back({10, true, 2});
  for (const FrozenModel& model :
       {freeze(random_model(shapes, 5)), chain(40, 21),
        freeze(random_model_with_statistics({{2}, {60}, {30, false, 2}}, 5))}) {
    const Table table = random_rows(model->schema, 67, 3);
    const TableView background = table.view({0, 1});
    const Answers wanted = ask(model, table.view(), background, {1, Isa::kPortable});
    for_each_isa([&](Isa isa) {
      for (const size_t rows : {1, 67}) {
        const Answers found = ask(model, table.view({0, rows}), background, {3, isa});
        for (const auto part : {&Answers::values, &Answers::against, &Answers::pairs}) {
          CHECK_ITEMS(found.*part, std::span(wanted.*part).first((found.*part).size()));
        }
      }
    });
  }
}

TEST(shap_adds_up_in_a_deep_chain) {
  for (const uint32_t columns : {2, 1200}) {
    const FrozenModel model = chain(1200, columns);
    Table table = random_rows(model->schema, 4, 4);
    for (std::vector<double>& column : table.columns) column[0] = kNaN, column[1] = 0;
    Context context({});
    std::vector<double> scores(4), values(4 * columns);
    Predictor(model).predict(context, table.view(), Output::kRawScores, scores);
    Explainer(context, model).values(context, table.view(), {}, values);
    for (size_t row = 0; row < 4; ++row) {
      double sum = expected_scores(*model)[0];
      for (size_t j = 0; j < columns; ++j) sum += values[row * columns + j];
      CHECK_NEAR(sum, scores[row], 1e-9);
    }
  }
}

TEST(shap_refuses_what_it_cannot_explain) {
  const FrozenModel model = chain(3, 2);
  const Table table = random_rows(model->schema, 1, 0);
  const TableView empty = table.view({0, 0});
  Context context({});
  const Explainer explainer(context, model);
  std::vector<double> out(2);
  CHECK_THROWS(InvalidInput, "wrong size", explainer.interactions(context, table.view(), out));
  CHECK_THROWS(InvalidInput, "no rows", explainer.values(context, table.view(), {&empty, 1}, out));
  CHECK_THROWS(InvalidInput, "0 columns", explainer.values(context, {}, {}, out));
  Model median = *model;
  median.blend = Blend::kMedian;
  CHECK_THROWS(InvalidInput, "a sum of its trees", Explainer(context, freeze(median)));
}

}  // namespace
}  // namespace sapwood::test
