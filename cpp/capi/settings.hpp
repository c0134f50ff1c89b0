// The handle of a fit's settings, and the reading of those that the core's learners do not take.
#pragma once

#include "base/parameters.hpp"
#include "capi/workers.hpp"

struct sapwood_settings {
  std::string family;
  sapwood::Parameters values = {};
  sapwood_progress progress = nullptr;
  void* user = nullptr;
  sapwood::capi::Membership workers = {};
};

namespace sapwood::capi {

// Removes a setting. One that is absent comes as None.
Value take(Parameters& settings, const std::string& name);

inline bool is_none(const Value& value) { return std::holds_alternative<std::monostate>(value); }

// These take `name` out of `settings`, and note it in `recorded` as the Python estimators do.

// Whether it is "balanced".
bool take_class_weight(Parameters& settings, const std::string& name, bool classifies,
                       Parameters& recorded);

// A sign for each column, or none.
std::vector<int> take_monotone(Parameters& settings, const std::string& name, size_t columns,
                               Parameters& recorded);

// The distinct columns that a list gives by position, in ascending order.
std::vector<FeatureId> to_columns(std::span<const double> positions, std::string_view name,
                                  size_t columns);

std::string listed_columns(std::span<const FeatureId> columns);

}  // namespace sapwood::capi
