#include "table/cell_reader.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "table/time_text.hpp"
#include "table/values.hpp"

namespace sapwood {
namespace {

// Whole numbers below this are looked up as integers. It leaves room to subtract an origin.
constexpr double kLargestWhole = 0x1p120;

// Parses a level such as "-12", or a time's "86400000000000 timestamp".
std::optional<Int128> whole_number_in(std::string_view level) {
  const bool is_negative = level.starts_with('-');
  const std::string_view digits = level.substr(0, level.find(' ')).substr(is_negative);
  Int128 number = 0;
  for (const char digit : digits) {
    if (digit < '0' || digit > '9') return {};
    number = number * 10 + (digit - '0');
    if (number >= static_cast<Int128>(kLargestWhole)) return {};
  }
  return digits.empty() ? std::nullopt : std::optional(is_negative ? -number : number);
}

// Widens a float32 by its shortest decimal, so the category 0.1 matches in either precision.
double as_written(double value) {
  if (!(std::abs(value) < 0x1p24) || static_cast<float>(value) != value) return value;
  char text[32];
  std::from_chars(text, std::to_chars(text, std::end(text), static_cast<float>(value)).ptr, value);
  return value;
}

template <class Map, class Key>
double level_in(const Map& levels, const Key& key) {
  const auto found = levels.find(key);
  return found == levels.end() ? kNaN : found->second;
}

}  // namespace

CellReader::CellReader(const Schema& schema, std::vector<bool> takes_any_type)
    : schema_(schema), places_(schema.features.size()), takes_any_type_(std::move(takes_any_type)) {
  takes_any_type_.resize(places_.size());
  for (size_t index = 0; index < places_.size(); ++index) {
    const Feature& feature = schema.features[index];
    if (!is_categorical(feature.kind)) continue;
    places_[index] = static_cast<uint32_t>(levels_.size());
    Levels& levels = levels_.emplace_back();
    for (LevelId id = 0; id < feature.levels.size(); ++id) {
      const std::string& level = feature.levels[id];
      double number = kNaN;
      if (feature.kind == ColumnKind::kText) {
        levels.by_text.emplace(level, id);
      } else if (const auto whole = whole_number_in(level)) {
        levels.by_integer.emplace_back(*whole, id);
      } else if (std::from_chars(level.data(), level.data() + level.size(), number);
                 number == number) {
        levels.by_number.emplace(number, id);
      }
    }
    std::ranges::sort(levels.by_integer);
  }
}

std::optional<double> CellReader::wrong_type(FeatureId feature) const {
  return takes_any_type(feature) ? std::optional(kNaN) : std::nullopt;
}

std::optional<double> CellReader::numbered_level(FeatureId feature, double value) const {
  if (value != value) return value;
  if (holds_text(schema_.features[feature].kind)) return wrong_type(feature);
  if (std::abs(value) < kLargestWhole && value == std::trunc(value))
    return integer(feature, static_cast<Int128>(value));
  return level_in(levels_[places_[feature]].by_number, as_written(value));
}

std::optional<double> CellReader::integer(FeatureId feature, Int128 value) const {
  const Feature& column = schema_.features[feature];
  if (holds_text(column.kind)) return wrong_type(feature);
  if (!is_categorical(column.kind))
    return exact_difference(value, column.origin == 0 ? 0 : static_cast<Int128>(column.origin));
  const auto& levels = levels_[places_[feature]].by_integer;
  const auto found = std::ranges::lower_bound(levels, std::pair(value, LevelId{0}));
  return found != levels.end() && found->first == value ? found->second : kNaN;
}

std::optional<double> CellReader::text(FeatureId feature, std::string_view value) const {
  if (const Feature& column = schema_.features[feature]; is_time(column.kind)) {
    const std::optional<ParsedTime> time = parse_time(value, column.date_order);
    if (time && time->kind == column.kind) return integer(feature, time->nanoseconds());
    if (is_placeholder(value)) return kNaN;
  }
  const ColumnKind kind = schema_.features[feature].kind;
  if (kind != ColumnKind::kText) return kind == ColumnKind::kFreeText ? 0 : wrong_type(feature);
  return level_in(levels_[places_[feature]].by_text, value);
}

}  // namespace sapwood
