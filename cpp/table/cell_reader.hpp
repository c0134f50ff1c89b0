// Turns one raw value of a column into the double that read_values would give for it.
//
// Nothing here allocates once it is built, and any number of threads may share it. A missing value,
// or a category that the schema does not list, becomes NaN.
#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "table/schema.hpp"

namespace sapwood {

class CellReader {
 public:
  // The schema must outlive the reader. In columns marked by `takes_any_type`, a value of the wrong
  // type reads as missing.
  explicit CellReader(const Schema& schema, std::vector<bool> takes_any_type = {});

  bool takes_any_type(FeatureId feature) const { return takes_any_type_[feature]; }

  // These return nullopt if the column does not accept that type. Text columns accept only text and
  // the others only numbers, but all accept NaN. A time is given in nanoseconds, or as text. Free
  // text gives 0.
  std::optional<double> number(FeatureId feature, double value) const {
    const Feature& column = schema_.features[feature];
    const bool is_looked_up = is_categorical(column.kind) || holds_text(column.kind);
    return is_looked_up ? numbered_level(feature, value) : value - column.origin;
  }
  std::optional<double> integer(FeatureId feature, Int128 value) const;
  std::optional<double> text(FeatureId feature, std::string_view value) const;

 private:
  struct Levels {
    std::unordered_map<std::string_view, LevelId> by_text;
    std::unordered_map<double, LevelId> by_number;       // levels that are not integers
    std::vector<std::pair<Int128, LevelId>> by_integer;  // ascending
  };

  std::optional<double> numbered_level(FeatureId feature, double value) const;
  std::optional<double> wrong_type(FeatureId feature) const;

  const Schema& schema_;
  std::vector<uint32_t> places_;  // by feature: an index into levels_
  std::vector<Levels> levels_;
  std::vector<bool> takes_any_type_;  // by feature
};

}  // namespace sapwood
