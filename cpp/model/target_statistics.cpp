#include "model/target_statistics.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"

namespace sapwood {

bool TargetStatistics::is_valid(const Schema& schema) const {
  const auto has_levels = [&](FeatureId id) { return is_categorical(schema.features[id].kind); };
  if (!std::ranges::all_of(inputs.list(), has_levels) || starts.empty() || starts[0] != 0 ||
      starts.back() != cells() || !std::ranges::is_sorted(starts)) {
    return false;
  }
  for (size_t code = 0; code + 1 < starts.size(); ++code) {
    for (size_t cell = size_t{starts[code]} + 1; cell < starts[code + 1]; ++cell) {
      if (second_codes[cell - 1] >= second_codes[cell]) return false;
    }
  }
  return width() > 1 && values.size() == (cells() + 1) * width() &&
         std::ranges::all_of(values, [](float x) { return std::isfinite(x); });
}

std::string TargetStatistics::name(const std::string& input_names, uint32_t output) const {
  const std::string mean = width() > 2 ? text("mean_", output - 1) : "mean";
  return text(output == 0 ? "count" : mean, "(", input_names, ")");
}

}  // namespace sapwood
