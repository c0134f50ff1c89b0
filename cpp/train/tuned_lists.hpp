// The two lists that the tuner may pick, "cross_features" and "blend", to and from their JSON.
#pragma once

#include "learn/boost_settings.hpp"

namespace sapwood::train {

inline constexpr const char* kCrossSetting = "cross_features";
inline constexpr const char* kBlendSetting = "blend";

// Such as [[0, 3, "ratio"], [1, 2]] or [0, 1, 2]. False and None list none. The columns are not
// checked against a table.
std::vector<Cross> parse_crosses(const Value& written);
Value format_crosses(std::span<const Cross> crosses);

// Every operation on every pair of the columns, which are ascending.
std::vector<Cross> all_crosses(std::span<const FeatureId> columns);

// Such as [{"weight": 0.75, "rounds": 200}, {"weight": 0.25, "rounds": 50, "max_depth": 8}].
std::vector<BlendMember> parse_blend(const Value& written);
Value format_blend(std::span<const BlendMember> members);

}  // namespace sapwood::train
