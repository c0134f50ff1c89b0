// Columns that were entirely missing in training. Their kind was only guessed, so at prediction
// they accept values of any type.
#pragma once

#include <vector>

#include "table/schema.hpp"

namespace sapwood {

inline std::vector<bool> empty_columns(const Schema& schema) {
  std::vector<bool> is_empty;
  for (const Feature& feature : schema.features) {
    is_empty.push_back(is_categorical(feature.kind) ? feature.levels.empty()
                                                    : feature.kind != ColumnKind::kFreeText &&
                                                          is_empty_origin(feature.origin));
  }
  return is_empty;
}

}  // namespace sapwood
