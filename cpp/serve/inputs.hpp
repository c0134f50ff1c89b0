// Which of a table's columns a model reads.
#pragma once

#include <vector>

#include "base/error.hpp"
#include "base/radix_sort.hpp"
#include "model/model.hpp"
#include "table/empty_columns.hpp"
#include "table/view.hpp"

namespace sapwood {

// The features that have a rule or a slope, in ascending order.
inline std::vector<FeatureId> used_features(const Model& model) {
  std::vector<uint8_t> is_used(model.features());
  for (size_t term = 0; term < model.slopes.size(); ++term) {
    if (model.slopes[term] != 0) is_used[term / model.outputs()] = true;
  }
  for (const Tree& tree : model.trees) {
    for (const Rule& rule : tree.rules()) is_used[rule.feature] = true;
  }
  std::vector<FeatureId> features;
  for (FeatureId feature = 0; feature < is_used.size(); ++feature) {
    if (is_used[feature]) features.push_back(feature);
  }
  return features;
}

// The distinct input columns that these features depend on, in ascending order.
inline std::vector<FeatureId> input_columns_of(const Model& model,
                                               std::span<const FeatureId> features) {
  std::vector<FeatureId> columns;
  for (const FeatureId feature : features) {
    const InputColumns inputs = model.input_columns(feature);
    columns.push_back(inputs.first);
    if (inputs.is_pair()) columns.push_back(inputs.second);
  }
  keep_distinct(columns);
  return columns;
}

// Marks the columns that had no value in training. A warm start may have trained on values in such
// a column, so it is marked only if the model does not use it.
inline std::vector<bool> empty_columns(const Model& model) {
  std::vector<bool> is_empty = empty_columns(model.schema);
  for (const FeatureId column : input_columns_of(model, used_features(model)))
    is_empty[column] = false;
  if (model.parts.empty()) return is_empty;
  is_empty.assign(is_empty.size(), true);  // only the parts record origins
  for (const Part& part : model.parts) {
    const std::vector<bool> own = empty_columns(*part.model);
    for (const size_t offset : part.windows.offsets) {
      for (size_t i = 0; i < own.size(); ++i) {
        if (const size_t column = part.inputs[i] + offset; !own[i] && column < is_empty.size())
          is_empty[column] = false;
      }
    }
  }
  return is_empty;
}

inline void check_table(const Model& model, const TableView& table) {
  require_on_host(table.on_device);
  require_columns(table.columns.size(), model.schema);
}

}  // namespace sapwood
