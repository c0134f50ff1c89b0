// What a model knows of its input: each column's name, kind and categories.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/types.hpp"

namespace sapwood {

// Saved in model files: add to the list, and never renumber it. Times are in nanoseconds.
enum class ColumnKind : uint8_t {
  kNumber = 0,
  kTimestamp = 1,       // a date, or a time with no zone
  kZonedTimestamp = 2,  // an instant, counted in UTC
  kDuration = 3,        // also a time of day
  kText = 4,            // categories named by text
  kNumberCategory = 5,  // categories named by numbers, such as ids
};
inline constexpr ColumnKind kLastColumnKind = ColumnKind::kNumberCategory;

inline bool is_categorical(ColumnKind kind) { return kind >= ColumnKind::kText; }

struct Feature {
  std::string name;
  ColumnKind kind = ColumnKind::kNumber;
  // Subtracted from each value before it becomes a double, so that integers past 2^53 stay apart.
  double origin = 0;
  // A LevelId is a place in this list.
  std::vector<std::string> levels = {};

  bool operator==(const Feature&) const = default;
};

struct Schema {
  std::vector<Feature> features;
  bool named = false;  // whether columns are matched by name, and not by position

  bool operator==(const Schema&) const = default;
};

inline std::vector<double> origins_in(const Schema& schema) {
  std::vector<double> origins;
  for (const Feature& feature : schema.features) origins.push_back(feature.origin);
  return origins;
}

// Throws unless a table of this many columns suits a model with this schema.
inline void require_columns(size_t columns, const Schema& schema) {
  if (columns == schema.features.size()) return;
  fail("the table has ", columns, " columns, and the model needs ", schema.features.size(), ".");
}

}  // namespace sapwood
