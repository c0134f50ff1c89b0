// Predicting and explaining tables.
#include "capi/model.hpp"
#include "capi/table.hpp"

using namespace sapwood;
using namespace sapwood::capi;

namespace {

MatchedTable matched(const sapwood_model& model, const sapwood_table& table) {
  return {table, model.model().schema, model.cells()};
}

std::optional<MatchedTable> matched_background(const sapwood_model& model,
                                               const sapwood_table* background) {
  if (!is_additive(model.model())) {
    fail("SHAP does not apply to this '", model.model().family,
         "' model, whose result is not a sum of trees.");
  }
  if (background == nullptr) return {};
  if (background->rows == 0) fail("the background has no rows. Give it some, or pass NULL.");
  return matched(model, *background);
}

}  // namespace

sapwood_status sapwood_predict(const sapwood_model* model, const sapwood_table* table,
                               sapwood_output output, size_t threads, double* out, size_t size) {
  return guarded([&] {
    const Predictor& predictor = given(model, "model").predictor();
    const size_t rows = given(table, "table").rows, width = predictor.width(to_output(output));
    const auto result = room_for(checked_product(rows, width, "the result"), out, size);
    model->check_offsets(table->offsets_per_row);
    const std::vector<double>& base = model->model().base_scores;
    std::vector<double> start = table->offsets;
    for (size_t i = 0; i < start.size(); ++i) start[i] += base[i % base.size()];
    Context context(on_threads(threads));
    predictor.predict(context, matched(*model, *table).view(), to_output(output), result,
                      {.start = start});
  });
}

sapwood_status sapwood_explain(const sapwood_model* model, const sapwood_table* table,
                               const sapwood_table* background, size_t threads, double* out,
                               size_t size) {
  return guarded([&] {
    const auto others = matched_background(given(model, "model"), background);
    const size_t width = model->model().schema.features.size() * model->model().outputs();
    const size_t needed = checked_product(given(table, "table").rows, width, "the result");
    const auto result = room_for(needed, out, size);
    const MatchedTable rows = matched(*model, *table);
    Context context(on_threads(threads));
    model->explainer(context).values(
        context, rows.view(), others ? std::span(&others->view(), 1) : std::span<const TableView>(),
        result);
  });
}

sapwood_status sapwood_expected_values(const sapwood_model* model, const sapwood_table* background,
                                       size_t threads, double* out, size_t size) {
  return guarded([&] {
    const auto others = matched_background(given(model, "model"), background);
    const size_t outputs = model->model().outputs();
    const auto result = room_for(outputs, out, size);
    Context context(on_threads(threads));
    if (!others) return void(std::ranges::copy(expected_scores(model->model()), result.begin()));
    std::vector<double> scores(checked_product(others->rows(), outputs, "the background's scores"));
    model->predictor().predict(context, others->view(), Output::kRawScores, scores);
    std::ranges::fill(result, 0.0);
    for (size_t i = 0; i < scores.size(); ++i) result[i % outputs] += scores[i];
    for (double& sum : result) sum /= static_cast<double>(others->rows());
  });
}
