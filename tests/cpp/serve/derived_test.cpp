// Prediction and TreeSHAP with dates, ids and text. The oracle is the same trees, walked on a table
// in which each derived column has been computed a cell at a time.
#include <deque>

#include "model/file.hpp"
#include "serve/row_scorer.hpp"
#include "serve/shap.hpp"
#include "support/derived_model.hpp"
#include "support/harness.hpp"
#include "support/rng.hpp"

namespace sapwood::test {
namespace {

constexpr size_t kOutputs = 3, kRows = 300;

struct Rows {
  explicit Rows(const Model& model) : table(random_rows(model.schema, kRows, 2)) {
    Rng rng(3);
    for (FeatureId id = kTime; id < kNote; ++id) {
      for (double& time : table.columns[id]) time *= 864e11;
    }
    for (size_t row = 0; row < kRows; ++row) {
      std::string& note = notes.emplace_back();
      for (size_t i = rng.below(4); i > 0; --i) note += kWords[rng.below(4)] + ", so ";
      texts.push_back(rng.chance(0.15) ? std::string_view() : note);
    }
  }

  TableView view(Range rows = {0, kRows}) const {
    TableView all = table.view(rows);
    all.columns.edit(kNote) = ColumnView::of_texts(texts.data()).from(rows.begin);
    return all;
  }

  Table widened(const Model& model) const {
    Table wide = table;
    wide.columns.resize(kFeatures, std::vector<double>(kRows));
    for (size_t row = 0; row < kRows; ++row) {
      for (FeatureId id = kInputs; id < kOfText; ++id) {
        const InputColumns inputs = model.input_columns(id);
        model.derived_column(id).with_function([&](auto value_of) {
          wide.columns[id][row] =
              value_of(table.columns[inputs.first][row],
                       inputs.is_pair() ? table.columns[inputs.second][row] : kNaN);
        });
      }
      double outputs[kFeatures - kOfText];
      text_features().evaluate(texts[row].data() ? std::optional(texts[row]) : std::nullopt,
                               outputs);
      for (FeatureId id = kOfText; id < kFeatures; ++id)
        wide.columns[id][row] = outputs[id - kOfText];
    }
    return wide;
  }

  Table table;
  std::deque<std::string> notes;
  std::vector<std::string_view> texts;
};

std::vector<double> scores_of(const FrozenModel& model, const TableView& table) {
  Context context({3});
  std::vector<double> scores(table.rows * model->outputs());
  Predictor(model).predict(context, table, Output::kRawScores, scores);
  return scores;
}

// One scratch space serves all the rows, so a missing text follows one that was not.
std::vector<double> row_by_row(const FrozenModel& model, const Rows& rows) {
  const RowScorer scorer(model);
  std::vector<double> scratch(scorer.scratch_size()), scores(kRows * model->outputs());
  for (size_t row = 0; row < kRows; ++row) {
    const std::string_view note = rows.texts[row];
    scratch[kNote] =
        note.data() ? *scorer.read_text(scratch.data(), kNote, std::string(note)) : kNaN;
    for (FeatureId id = 0; id < kNote; ++id)
      scratch[id] = rows.table.columns[id][row] - (id == 1 ? 8 : 0);
    scorer.score(scratch.data(), Output::kRawScores, &scores[row * model->outputs()]);
  }
  return scores;
}

void check_against_walk(const Model& given) {
  const FrozenModel model = from_bytes(to_bytes(given)), plain = with_derived_as_inputs(given);
  const Rows rows(given);
  const Table wide = rows.widened(given);
  std::vector<double> walked;
  for (size_t first = 0; first < kRows; first += 10)
    std::ranges::copy(scores_of(plain, wide.view({first, first + 10})), std::back_inserter(walked));
  CHECK_ITEMS(scores_of(model, rows.view()), walked);
  CHECK_ITEMS(scores_of(model, rows.view({7, 9})),
              std::span(walked).subspan(7 * model->outputs(), 2 * model->outputs()));
  CHECK_ITEMS(row_by_row(model, rows), walked);
}

TEST(derived_columns_predict_as_the_walk_does_in_every_tree_and_blend) {
  check_against_walk(derived_model(std::vector(9, TreeShape{30})));
  Model model =
      derived_model({{40, true, 3}, {30, false, 3}, {90, true, 3}, {400, false, 3}, {50, true, 3}});
  for (const Blend blend : {Blend::kSum, Blend::kMean, Blend::kVote}) {
    model.blend = blend;
    check_against_walk(model);
  }
  model = derived_model(std::vector(30, TreeShape{20, true}));
  std::erase_if(model.trees, [](const Tree& tree) { return tree.first_output() > 0; });
  model.blend = Blend::kMedian, model.link = Link::kIdentity;
  model.classes.clear(), model.base_scores = {0.25};
  check_against_walk(model);
}

TEST(parts_read_one_text_as_words_and_as_a_category) {
  const Model first = derived_model({{40}, {40}}, {kOfText, kFeatures});
  Model second = derived_model({{40, true, 3}}, {0, 1});
  second.derived = {};
  second.schema.features.edit(kNote) = {
      "note", ColumnKind::kText, 0, {"", "win, so ", "now, so ", "x"}};
  second.trees[0].renumber_features(std::vector<FeatureId>{0, 0, 0, kNote, 4});
  Model whole = derived_model({});
  whole.derived = {}, whole.link = Link::kIdentity, whole.averaged_parts = 2;
  whole.base_scores = {0, 0, 0};
  for (Model part : {first, second}) {
    part.link = Link::kIdentity;
    whole.parts.push_back({freeze(part), {0, 1, 2, 3, 4, 5, 6, 7, 8}});
  }

  const Rows rows(first);
  Table coded = rows.table;
  const std::vector<std::string>& levels = second.schema.features[kNote].levels;
  for (size_t row = 0; row < kRows; ++row) {
    const auto found = std::ranges::find(levels, rows.texts[row]);
    const bool is_level = rows.texts[row].data() && found != levels.end();
    coded.columns[kNote][row] = is_level ? double(found - levels.begin()) : kNaN;
  }
  std::vector<double> wanted = scores_of(whole.parts[0].model, rows.view());
  for (size_t i = 0; const double score : scores_of(whole.parts[1].model, coded.view()))
    wanted[i] = (wanted[i] + score) / 2, ++i;
  CHECK_ITEMS(scores_of(freeze(whole), rows.view()), wanted);
  CHECK_ITEMS(row_by_row(freeze(whole), rows), wanted);
}

// Each derived column's value, by row, feature and output, is shared equally among its inputs.
std::vector<double> credited(const Model& model, const std::vector<double>& values, size_t inner) {
  std::vector<double> sums(values.size() / kFeatures * kInputs);
  for (size_t i = 0; i < values.size(); ++i) {
    const auto inputs = model.input_columns(FeatureId(i / inner % kFeatures)).list();
    for (const FeatureId column : inputs)
      sums[(i / inner / kFeatures * kInputs + column) * inner + i % inner] +=
          values[i] / double(inputs.size());
  }
  return sums;
}

void check_near(const std::vector<double>& found, const std::vector<double>& wanted) {
  CHECK_EQ(found.size(), wanted.size());
  for (size_t i = 0; i < found.size(); ++i) CHECK_NEAR(found[i], wanted[i], 1e-11);
}

TEST(pairs_that_share_an_input_are_players_whose_values_are_halved) {
  constexpr size_t kSome = 6;
  Model model = derived_model({{60, false, 3}, {40, true, 3}}, {kDifferences, kSeen});
  model.blend = Blend::kVote;
  const Rows rows(model);
  const Table wide = rows.widened(model);
  Context context({});
  const Explainer own(context, freeze(model)), plain(context, with_derived_as_inputs(model));
  CHECK(!own.runs_on_gpu());
  std::vector<double> found(kSome * kInputs * kOutputs), wanted(kSome * kFeatures * kOutputs);
  const TableView others = rows.view({50, 54}), wide_others = wide.view({50, 54});
  for (const size_t batches : {0, 1}) {
    own.values(context, rows.view({0, kSome}), {&others, batches}, found);
    plain.values(context, wide.view({0, kSome}), {&wide_others, batches}, wanted);
    check_near(found, credited(model, wanted, kOutputs));
  }
  found.resize(found.size() * kInputs), wanted.resize(wanted.size() * kFeatures);
  own.interactions(context, rows.view({0, kSome}), found);
  plain.interactions(context, wide.view({0, kSome}), wanted);
  check_near(found, credited(model, credited(model, wanted, kOutputs), kInputs * kOutputs));
}

TEST(shap_adds_up_with_every_kind_of_derived_column_and_tree) {
  Model model =
      derived_model({{30, false, 3}, {40, true, 3}, {30, false, 3}, {25, true, 3}, {9, false, 3}});
  const Rows rows(model);
  Context context({});
  for (const Blend blend : {Blend::kSum, Blend::kMean, Blend::kVote}) {
    model.blend = blend;
    const FrozenModel frozen = freeze(model);
    std::vector<double> values(70 * kInputs * kOutputs), sums;
    Explainer(context, frozen).values(context, rows.view({0, 70}), {}, values);
    for (size_t row = 0; row < 70; ++row)
      std::ranges::copy(expected_scores(model), std::back_inserter(sums));
    for (size_t i = 0; i < values.size(); ++i)
      sums[i / (kInputs * kOutputs) * kOutputs + i % kOutputs] += values[i];
    check_near(sums, scores_of(frozen, rows.view({0, 70})));
  }
}

TEST(only_a_transform_of_text_may_read_free_text) {
  Model splits = derived_model({{9}}, {kNote, kNote + 1}), seen = derived_model({});
  CHECK_THROWS(InvalidInput, "splits on free text", freeze(splits));
  seen.derived.add(SeenValues{{kNote}, {0}});
  CHECK_THROWS(InvalidInput, "seen values do not fit", freeze(seen));
}

}  // namespace
}  // namespace sapwood::test
