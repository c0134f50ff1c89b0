// What a model knows of its input: each column's name, kind and categories.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "base/compact_list.hpp"
#include "base/error.hpp"
#include "base/types.hpp"
#include "table/derived_features.hpp"

namespace sapwood {

// Saved in model files: add to the list, and never renumber it. Times are in nanoseconds.
enum class ColumnKind : uint8_t {
  kNumber = 0,
  kTimestamp = 1,       // a date, or a time with no zone
  kZonedTimestamp = 2,  // an instant, counted in UTC
  kDuration = 3,        // also a time of day
  kText = 4,            // categories named by text
  kNumberCategory = 5,  // categories named by numbers, such as ids
  kFreeText = 6,        // it has no levels, and trees split only on what is derived from it
};
inline constexpr ColumnKind kLastColumnKind = ColumnKind::kFreeText;

inline bool is_categorical(ColumnKind kind) {
  return kind == ColumnKind::kText || kind == ColumnKind::kNumberCategory;
}

inline bool holds_text(ColumnKind kind) {
  return kind == ColumnKind::kText || kind == ColumnKind::kFreeText;
}

inline bool is_timestamp(ColumnKind kind) {
  return kind == ColumnKind::kTimestamp || kind == ColumnKind::kZonedTimestamp;
}

inline bool is_time(ColumnKind kind) { return is_timestamp(kind) || kind == ColumnKind::kDuration; }

// Marks a numeric or time column that was entirely missing in training. It subtracts as 0 does.
inline constexpr double kEmptyOrigin = -0.0;

inline bool is_empty_origin(double origin) { return origin == 0 && std::signbit(origin); }

// How text such as 03/04/2021 is read.
enum class DateOrder : uint8_t { kUnknown = 0, kDayFirst = 1, kMonthFirst = 2, kYearFirst = 3 };

struct Feature {
  std::string name;
  ColumnKind kind = ColumnKind::kNumber;
  // Subtracted from each value before it becomes a double, so integers past 2^53 stay distinct.
  double origin = 0;
  // The categories. A LevelId is an index into this list.
  std::vector<std::string> levels = {};
  // Whether the levels run from lowest to highest, so that trees split on a LevelId as on a number.
  bool ordered = false;
  DateOrder date_order = DateOrder::kUnknown;  // that its text had in training

  bool splits_by_subset() const { return is_categorical(kind) && !ordered; }

  bool operator==(const Feature&) const = default;
};

// For a column that has no name of its own.
inline std::string plain_name(size_t id) { return 'x' + std::to_string(id); }

// A *plain* feature is numeric, with origin 0 and the default name for its position. Plain features
// may share one Feature, whose name is empty, so get names from Schema::name.
struct Schema {
  CompactList<Feature> features;
  bool named = false;  // whether columns are matched by name, and not by position
  // Those that training has computed from the caller's columns. A model's schema has none.
  DerivedFeatures derived = {};

  size_t input_count() const { return features.size() - derived.size(); }

  void add_plain(size_t count) { features.push_shared({}, count); }

  bool is_plain(size_t id) const {
    return features.is_shared(id) || (!named && features[id] == Feature{plain_name(id)});
  }

  std::string name(size_t id) const {
    return features.is_shared(id) ? plain_name(id) : features[id].name;
  }

  // These two return copies, with default names filled in.
  Feature feature(size_t id) const {
    return features.is_shared(id) ? Feature{plain_name(id)} : features[id];
  }
  std::vector<Feature> slice(Range ids) const {
    std::vector<Feature> some;
    some.reserve(ids.size());
    for (size_t id = ids.begin; id < ids.end; ++id) some.push_back(feature(id));
    return some;
  }

  void set_origin(size_t id, double origin) {
    if (origin == features[id].origin && !is_empty_origin(origin)) return;
    Feature moved = feature(id);
    moved.origin = origin;
    features.edit(id) = std::move(moved);
  }

  bool operator==(const Schema& other) const {
    if (named != other.named || features.size() != other.features.size()) return false;
    for (size_t id = 0; id < features.size(); ++id) {
      if (is_plain(id) ? !other.is_plain(id) : features[id] != other.features[id]) return false;
    }
    return true;
  }
};

// Any features that follow the derived ones move up.
inline Schema without_derived(Schema schema) {
  if (schema.derived.empty()) return schema;
  const size_t first = schema.derived.first;
  std::vector<Feature> later =
      schema.slice({first + schema.derived.size(), schema.features.size()});
  schema.features.truncate(first);
  for (Feature& feature : later) schema.features.push_back(std::move(feature));
  schema.derived = {};
  return schema;
}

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
