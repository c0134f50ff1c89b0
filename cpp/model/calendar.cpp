#include "model/calendar.hpp"

#include <algorithm>

namespace sapwood {
namespace {

bool are_times(const Schema& schema, InputColumns inputs, const std::vector<double>& origins) {
  const auto fits = [&](FeatureId id, double origin) {
    return is_timestamp(schema.features[id].kind) && schema.features[id].origin == origin;
  };
  return std::ranges::equal(inputs.list(), origins, fits);
}

}  // namespace

bool Calendar::is_valid(const Schema& schema) const {
  const auto& [transitions, offsets] = zone;
  return !inputs.is_pair() && are_times(schema, inputs, origins) && !parts.empty() &&
         std::ranges::max(parts) < kCalendarParts && std::ranges::is_sorted(transitions) &&
         std::max<size_t>(offsets.size(), 1) == transitions.size() + 1;
}

std::string Calendar::name(const std::string& input_names, uint32_t output) const {
  constexpr const char* kNames[kCalendarParts] = {"hour", "weekday", "day", "month", "day_of_year"};
  return text(kNames[parts[output]], "(", input_names, ")");
}

bool DateDifference::is_valid(const Schema& schema) const {
  return inputs.is_pair() && are_times(schema, inputs, origins);
}

std::string DateDifference::name(const std::string& input_names, uint32_t) const {
  return text("days_between(", input_names, ")");
}

}  // namespace sapwood
