// The values that a model's rules test: its columns', and then its statistics' figures.
#pragma once

#include "model/model.hpp"
#include "table/view.hpp"

namespace sapwood {

// As read_values, for any feature that a rule may name.
inline void read_feature(const Model& model, const TableView& table, FeatureId feature, Range rows,
                         double* out) {
  const Figure figure = model.figure(feature);
  if (!figure.of) {
    return read_values(table.columns[feature], rows, model.schema.features[feature].origin, out);
  }
  constexpr size_t kRun = 256;
  const StatisticsView view = figure.of->view();
  read_values(table.columns[view.first], rows, 0, out);
  double seconds[kRun] = {};
  for (size_t begin = rows.begin; begin < rows.end; begin += kRun) {
    const Range some{begin, std::min(begin + kRun, rows.end)};
    if (figure.of->is_pair()) read_values(table.columns[view.second], some, 0, seconds);
    for (size_t i = 0; i < some.size(); ++i, ++out)
      *out = view.figure(*out, seconds[i], figure.place);
  }
}

}  // namespace sapwood
