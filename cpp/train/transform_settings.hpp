// The settings "calendar_features" and "text_features", which say which columns get transforms.
#pragma once

#include "base/parameters.hpp"
#include "train/schema_builder.hpp"

namespace sapwood::train {

inline constexpr const char* kCalendarSetting = "calendar_features";
inline constexpr const char* kTextSetting = "text_features";
inline constexpr const char* kTransformSettings[] = {kCalendarSetting, kTextSetting};

// Takes the two out of `settings`. Each comes back as "auto", False, or a list of positions. One
// that is absent is "auto" if `by_default`, and otherwise False.
Parameters take_transform_settings(Parameters& settings, bool by_default,
                                   Declarations* declared = nullptr);

// The columns that one of them lists. "auto" and False list none.
std::set<size_t> listed_columns(const Parameters& taken, const char* name, size_t columns);

// What schema inference is to look for in text. A date is one even if nothing is derived from it.
Detection detection_for(const Parameters& taken, size_t columns);

// The value that lists these columns.
Value listing(const std::vector<FeatureId>& columns);

// The two as a Dataset or an earlier model has settled them. Throws if `taken` disagrees.
Parameters settled_transform_settings(const Parameters& taken, const Parameters& recorded,
                                      size_t columns, std::string_view owner);

}  // namespace sapwood::train
