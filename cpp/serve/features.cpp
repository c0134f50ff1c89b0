#include "serve/features.hpp"

#include <cmath>
#include <numeric>

#include "serve/inputs.hpp"

namespace sapwood {

void FeatureRun::read_derived(FeatureId feature, double* out) {
  const DerivedColumn column = model_.derived_column(feature);
  if (const auto* of_text = std::get_if<TextFeatures>(&column.transform))
    return read_text_output(*of_text, column.output, out);
  if (const auto* cross = std::get_if<CrossFeatures>(&column.transform))
    return read_cross(*cross, column.output, out);
  const InputColumns inputs = inputs_of(column.transform);
  double seconds[kMostRows];
  read_column(inputs.first, out);
  if (inputs.is_pair()) read_column(inputs.second, seconds);
  column.with_function([&](auto value_of) {
    for (size_t i = 0; i < rows_.size(); ++i)
      out[i] = value_of(out[i], inputs.is_pair() ? seconds[i] : kNaN);
  });
}

void FeatureRun::read_text_output(const TextFeatures& transform, uint32_t output, double* out) {
  const size_t width = transform.width();
  if (std::exchange(evaluated_, &transform) != &transform) {
    std::string_view texts[kMostRows];
    read_texts(table_.columns[transform.inputs.first], rows_, texts);
    text_outputs_.resize(rows_.size() * width);
    for (size_t i = 0; i < rows_.size(); ++i) {
      transform.evaluate(texts[i].data() ? std::optional(texts[i]) : std::nullopt,
                         &text_outputs_[i * width]);
    }
  }
  for (size_t i = 0; i < rows_.size(); ++i) out[i] = text_outputs_[i * width + output];
}

void FeatureRun::read_cross(const CrossFeatures& transform, uint32_t output, double* out) {
  const double* first = rounded(transform.inputs.first, transform.first_edges);
  const double* second = rounded(transform.inputs.second, transform.second_edges);
  const double scale = transform.scale[0];
  const uint8_t operation = transform.operations[output];
  for (size_t i = 0; i < rows_.size(); ++i)
    out[i] = CrossFeatures::Outputs{first[i], second[i], scale, &operation}[0];
}

// As CrossFeatures::Bins::rounded. All the rows take each step of the search together, so that none
// waits for its last load.
const double* FeatureRun::rounded(FeatureId id, const std::vector<double>& edges) {
  for (const RoundedColumn& known : rounded_) {
    if (known.id == id && *known.edges == edges) return known.values.data();
  }
  rounded_.push_back({id, &edges, std::vector<double>(rows_.size())});
  double* values = rounded_.back().values.data();
  read_column(id, values);
  const CrossFeatures::Bins bins{edges.data(), static_cast<uint32_t>(edges.size() - 1)};
  uint32_t found[kMostRows] = {};
  for (uint32_t left = bins.count; left > 1; left -= left / 2) {
    const double* middles = bins.edges + left / 2;
    for (size_t i = 0; i < rows_.size(); ++i)
      found[i] += (middles[found[i]] < values[i]) * (left / 2);
  }
  for (size_t i = 0; i < rows_.size(); ++i)
    values[i] = std::isnan(values[i]) ? kNaN : bins.middle(found[i]);
  return values;
}

size_t reading_work(const Model& model, std::span<const FeatureId> features) {
  constexpr size_t kTokenizing = 2000;
  const auto is_of_text = [&](FeatureId feature) {
    return model.is_derived(feature) &&
           std::holds_alternative<TextFeatures>(model.derived_column(feature).transform);
  };
  const bool tokenizes = !model.derived.empty() && std::ranges::any_of(features, is_of_text);
  return 2 * features.size() + tokenizes * kTokenizing;
}

void read_derived_columns(Context& context, const Model& model, const TableView& table,
                          std::span<double> out) {
  check_table(model, table);
  if (out.size() != table.rows * model.derived.size()) fail("the output has the wrong size.");
  std::vector<FeatureId> features(model.derived.size());
  std::iota(features.begin(), features.end(), static_cast<FeatureId>(table.columns.size()));
  const size_t work = reading_work(model, features);
  context.for_each_run(table.rows, FeatureRun::kMostRows, work, [&](Range rows, size_t) {
    FeatureRun run(model, table, rows);
    for (size_t i = 0; i < features.size(); ++i)
      run.read(features[i], &out[i * table.rows + rows.begin]);
  });
}

}  // namespace sapwood
