// Columns that had no value in training. Their kind is only a reader's guess, so later rows may
// hold anything in them.
#pragma once

#include <cmath>
#include <vector>

#include "table/schema.hpp"

namespace sapwood {

// The origin of such a column of numbers or times. It subtracts and compares as 0 does.
inline constexpr double kEmptyOrigin = -0.0;

inline bool is_empty_origin(double origin) { return origin == 0 && std::signbit(origin); }

// As Schema::set_origin, which takes kEmptyOrigin for 0.
inline void record_origin(Schema& schema, size_t id, double origin) {
  schema.set_origin(id, origin);
  if (!is_empty_origin(origin)) return;
  Feature empty = schema.feature(id);
  empty.origin = origin;
  schema.features.edit(id) = std::move(empty);
}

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
