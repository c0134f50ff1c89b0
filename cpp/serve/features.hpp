// Reads the values that a model's rules test: input columns and derived columns alike.
#pragma once

#include <algorithm>

#include "model/model.hpp"
#include "table/view.hpp"

namespace sapwood {

// As read_values, for any feature that a rule may name.
inline void read_feature(const Model& model, const TableView& table, FeatureId feature, Range rows,
                         double* out) {
  const auto read_column = [&](FeatureId id, Range some, double* values) {
    read_values(table.columns[id], some, model.schema.features[id].origin, values);
  };
  const InputColumns inputs = model.input_columns(feature);
  read_column(inputs.first, rows, out);
  if (!model.is_derived(feature)) return;
  model.derived_column(feature).with_function([&](auto value_of) {
    if (!inputs.is_pair()) {
      for (double& value : std::span(out, rows.size())) value = value_of(value, kNaN);
      return;
    }
    constexpr size_t kRun = 256;
    double seconds[kRun];
    for (size_t begin = rows.begin; begin < rows.end; begin += kRun) {
      const Range some{begin, std::min(begin + kRun, rows.end)};
      read_column(inputs.second, some, seconds);
      double* const firsts = out + (begin - rows.begin);
      for (size_t i = 0; i < some.size(); ++i) firsts[i] = value_of(firsts[i], seconds[i]);
    }
  });
}

}  // namespace sapwood
