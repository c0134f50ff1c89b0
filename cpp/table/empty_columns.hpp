// Columns that had no value in training. Their kind is only a reader's guess, so later rows may
// hold anything in them.
#pragma once

#include <vector>

#include "table/schema.hpp"

namespace sapwood {

// By feature.
inline std::vector<bool> empty_columns(const Schema& schema) {
  std::vector<bool> is_empty;
  for (const Feature& feature : schema.features) {
    is_empty.push_back(is_categorical(feature.kind) ? feature.levels.empty()
                                                    : is_empty_origin(feature.origin));
  }
  return is_empty;
}

}  // namespace sapwood
