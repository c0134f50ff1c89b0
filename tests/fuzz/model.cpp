// Any bytes are refused, or are a model that saves, predicts alike by every method, and explains.
#include <cmath>

#include "base/random.hpp"
#include "fuzz.hpp"
#include "model/file.hpp"
#include "serve/row_scorer.hpp"
#include "serve/shap.hpp"
#include "serve/shap_terms.hpp"

namespace sapwood::fuzz {
namespace {

constexpr size_t kRows = 16, kWalkedRows = 2;  // enough for the compiled methods, and too few

void add_thresholds(const Model& model, std::vector<double>& numbers) {
  for (const Part& part : model.parts) add_thresholds(*part.model, numbers);
  for (const Tree& tree : model.trees) {
    for (const Rule& rule : tree.rules()) {
      if (uses_thresholds(rule.kind)) numbers.push_back(tree.thresholds(rule)[0]);
    }
  }
}

// By row: gaps, extremes, the model's own thresholds, and levels' places.
std::vector<double> rows_for(const Model& model) {
  std::vector<double> numbers{0, 1, -kInfinity, kInfinity}, values;
  add_thresholds(model, numbers);
  for (size_t row = 0; row < kRows; ++row) {
    for (const Feature& feature : model.schema.features) {
      const uint64_t draw = mix(values.size() + 1);
      const size_t levels = feature.levels.size(), pick = draw >> 8;
      values.push_back(draw % 5 == 0                   ? kNaN
                       : !is_categorical(feature.kind) ? numbers[pick % numbers.size()]
                       : levels > 0                    ? static_cast<double>(pick % levels)
                                                       : kNaN);
    }
  }
  return values;
}

void add_terms(const Model& model, std::string& all) {
  for (const Part& part : model.parts) add_terms(*part.model, all);
  for (const TextFeatures& own : model.derived.all_of_kind<TextFeatures>()) {
    for (uint32_t term = 0; term < std::min<size_t>(own.term_ends.size(), 64); ++term)
      all += own.term_name(term) + ' ';
  }
}

// A missing text, and pieces of `terms` that may end within a character.
std::vector<std::string_view> texts_from(std::string_view terms) {
  std::vector<std::string_view> texts(1);
  for (size_t row = 1; row < kRows; ++row)
    texts.push_back(terms.substr(mix(row) % (terms.size() + 1), 8 * (row - 1)));
  return texts;
}

bool has_origins(const Model& model) {
  return std::ranges::any_of(model.schema.features, [](auto& x) { return x.origin != 0; }) ||
         std::ranges::any_of(model.parts, [](auto& x) { return has_origins(*x.model); });
}

bool same(std::span<const double> a, std::span<const double> b) {
  return std::ranges::equal(a, b, [](double x, double y) { return x == y || (x != x && y != y); });
}

void predict(Context& context, const FrozenModel& model, std::span<const double> values,
             const TableView& table) {
  const Predictor predictor(model);
  const RowScorer scorer(model);
  const auto& features = model->schema.features;
  const size_t width = predictor.width(Output::kLinked);
  std::vector<double> all(kRows * width), few(kWalkedRows * width), one(width),
      room(scorer.scratch_size());
  predictor.predict(context, table, Output::kLinked, all);
  predictor.predict(context, {kWalkedRows, table.columns}, Output::kLinked, few);
  require(same(few, std::span(all).first(few.size())), "few rows get what many do");
  for (size_t row = 0; row < kRows; ++row) {
    for (FeatureId i = 0; i < features.size(); ++i) {
      const double value = values[row * features.size() + i];
      room[i] =
          is_categorical(features[i].kind) ? value : scorer.cells().number(i, value).value_or(kNaN);
      if (const auto* texts = table.columns[i].texts; texts && texts[row].data())
        room[i] = *scorer.read_text(room.data(), i, texts[row]);
    }
    scorer.score(room.data(), Output::kLinked, one.data());
    if (!model->parts.empty() && has_origins(*model)) continue;  // it is rounded between them
    require(same(one, std::span(all).subspan(row * width, width)), "one row gets what many do");
  }
  std::vector<NodeId> leaves(kRows * predictor.trees());
  predictor.apply(context, table, leaves);
}

void explain(Context& context, const FrozenModel& model, const TableView& table) {
  constexpr size_t kMostValues = 1 << 12;  // for a row; more would only slow the search
  const size_t columns = table.columns.size(), width = columns * model->outputs();
  if (!is_additive(*model) || width > kMostValues) return;
  expected_scores(*model);
  const Explainer explainer(context, model);
  const TableView some{4, table.columns}, one{1, table.columns};
  std::vector<double> out(some.rows * width);
  explainer.values(context, some, {}, out);
  explainer.values(context, one, {&some, 1}, std::span(out).first(width));
  if (model->features() * model->outputs() <= kMostValues) {
    std::vector<double> by_part(some.rows * model->features() * model->outputs(), 1);
    term_names(*model, share_among_terms(context, *model, some, by_part).terms);
  }
  if (width * columns > kMostValues) return;
  out.resize(width * columns);
  explainer.interactions(context, one, out);
}

void run(std::string_view input) {
  FrozenModel model;
  try {
    model = from_bytes(resealed(input, {"SAPWOOD\0", 8}, kFormatVersion));
  } catch (const InvalidInput&) {
    return;
  }
  const std::string saved = to_bytes(*model);
  require(to_bytes(*from_bytes(saved)) == saved, "a saved model loads as it was");
  feature_gains(*model);

  const std::vector<double> values = rows_for(*model);
  const size_t columns = model->schema.features.size();
  std::string terms;
  add_terms(*model, terms);
  const std::vector<std::string_view> texts = texts_from(terms);
  TableView table{kRows, {}};
  for (size_t i = 0; i < columns; ++i) {
    const Strided numbers{reinterpret_cast<const char*>(&values[i]), ptrdiff_t(8 * columns)};
    const bool is_text = model->schema.features[i].kind == ColumnKind::kFreeText;
    table.columns.push_back(is_text ? ColumnView::of_texts(texts.data())
                                    : ColumnView{.values = numbers});
  }
  Context context({.isa = std::min(widest_isa(), static_cast<Isa>(input.size() % 3))});
  predict(context, model, values, table);
  explain(context, model, table);
}

}  // namespace
}  // namespace sapwood::fuzz

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  sapwood::fuzz::run({data, size});
  return 0;
}
