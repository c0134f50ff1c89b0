// The batch predictor is the oracle here. predictor_test.cpp checks it against plain recursion.
#include "serve/row_scorer.hpp"

#include "support/harness.hpp"
#include "support/machine.hpp"
#include "support/models.hpp"

namespace sapwood::test {
namespace {

// The scratch space has the exact size, so that a sanitizer sees any access outside it.
std::vector<double> row_by_row(const RowScorer& scorer, const Table& table, Output output,
                               size_t width) {
  std::vector<double> scratch(scorer.scratch_size(), kNaN), out(table.rows() * width, kNaN);
  for (size_t i = 0; i < table.rows(); ++i) {
    for (FeatureId j = 0; j < table.columns.size(); ++j)
      scratch[j] = table.columns[j][i] - scorer.model().schema.features[j].origin;
    scorer.score(scratch.data(), output, &out[i * width]);
  }
  return out;
}

void check_against_batches(const Model& model) {
  const Predictor predictor(freeze(model));
  const RowScorer scorer(predictor.frozen());
  const Table table = random_rows(model.schema, 400, 1);
  for (const Output output : {Output::kRawScores, Output::kLinked}) {
    Context context({});
    const size_t width = predictor.width(output);
    std::vector<double> expected(table.rows() * width);
    predictor.predict(context, table.view(), output, expected);
    on_threads(2, [&](size_t) { CHECK_ITEMS(row_by_row(scorer, table, output, width), expected); });
  }
}

TEST(single_rows_equal_batches_for_any_number_of_plain_trees) {
  for (const size_t trees : {0, 1, 7, 8, 9, 30}) {
    std::vector<TreeShape> shapes;
    for (size_t i = 0; i < trees; ++i) shapes.push_back({i * i % 5 == 0 ? i % 3 : i * 20});
    check_against_batches(random_model(shapes, trees));
  }
}

TEST(single_rows_equal_batches_for_wide_leaves_and_every_kind_of_node) {
  check_against_batches(random_model({{30, false, 3}, {0}, {700, false, 2}}, 2));
  check_against_batches(random_model({{9}, {20, true, 3}, {300}, {200, true}, {8, true}}, 3));
}

TEST(single_rows_equal_batches_with_category_statistics) {
  check_against_batches(random_model_with_statistics(std::vector(12, TreeShape{40}), 4));
}

TEST(single_rows_equal_batches_under_every_blend) {
  Model model = random_model({{40, true, 3}, {30, false, 3}, {90, true, 3}}, 5);
  model.blend = Blend::kMean;
  check_against_batches(model);
  model.blend = Blend::kVote;
  model.tree_weights = {0.5, 2, 1};
  check_against_batches(model);

  model.blend = Blend::kMedian;
  model.link = Link::kIdentity;
  model.classes.clear();
  model.base_scores = {0.25};
  model.trees.clear();
  for (const Tree& tree : random_model(std::vector(30, TreeShape{20, true}), 6).trees) {
    if (tree.first_output() == 0) model.trees.push_back(tree);
  }
  model.tree_weights.assign(model.trees.size(), 1);
  model.tree_weights[0] = 2.5;
  check_against_batches(model);
}

TEST(single_rows_equal_batches_for_parts_that_list_levels_in_their_own_order) {
  Model first = random_model({{40, true, 3}, {30}}, 7), second = random_model({{50}, {9}}, 8);
  for (size_t id = 0; id < second.schema.features.size(); ++id)
    std::ranges::reverse(second.schema.features.edit(id).levels);
  Model whole = random_model({}, 9);
  whole.link = Link::kIdentity;
  for (const Model& part : {first, second}) whole.parts.push_back({freeze(part), {0, 1, 2, 3, 4}});
  whole.averaged_parts = 2;
  check_against_batches(whole);
}

TEST(raw_cells_are_read_as_their_columns_would_be) {
  const Schema schema{
      {{"time", ColumnKind::kTimestamp, 0x1p60},
       {"town", ColumnKind::kText, 0, {"", "Oslo"}},
       {"id", ColumnKind::kNumberCategory, 0, {"-3", "0.1", "9007199254740993", "inf"}}}};
  const CellReader cells(schema);
  const auto is_missing = [](std::optional<double> read) { return read && *read != *read; };
  CHECK_EQ(*cells.integer(0, (Int128{1} << 60) + 1), 1.0);
  CHECK_EQ(*cells.text(1, "Oslo"), 1.0);
  CHECK_EQ(*cells.text(1, ""), 0.0);
  CHECK_EQ(*cells.number(2, -3.0), 0.0);
  CHECK_EQ(*cells.number(2, 0.1), 1.0);
  CHECK_EQ(*cells.number(2, 0.1f), 1.0);
  CHECK_EQ(*cells.integer(2, 9007199254740993), 2.0);
  CHECK_EQ(*cells.number(2, kInfinity), 3.0);
  CHECK(is_missing(cells.text(1, "oslo")) && is_missing(cells.number(1, kNaN)));
  CHECK(is_missing(cells.integer(2, 9007199254740992)) && is_missing(cells.number(2, 1e300)));
  CHECK(!cells.text(0, "1") && !cells.text(2, "-3") && !cells.number(1, 0) && !cells.integer(1, 0));
}

}  // namespace
}  // namespace sapwood::test
