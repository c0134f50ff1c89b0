// Whether a column's value occurred in training, as a transform. A booster with an `id_feature`
// tells known ids from new ones by it.
#pragma once

#include "base/maths.hpp"
#include "model/transform.hpp"

namespace sapwood {

// A fraction is compared in single precision, so that it is known however it was stored or printed.
SAPWOOD_INLINE double comparable(double value) {
  const bool is_whole =
      !(magnitude(value) < 0x1p51) || exact_double(nearest_integer(value)) == value;
  return is_whole ? value : static_cast<float>(value);
}

struct SeenValues {
  static constexpr const char* kName = "seen values";

  InputColumns inputs = {};
  std::vector<double> values = {};  // ascending and comparable; a category's is its LevelId

  bool operator==(const SeenValues&) const = default;

  static void for_each_array(auto& self, const auto& visit) { visit("values", self.values); }

  bool is_valid(const Schema& schema) const;
  uint32_t width() const { return 1; }
  std::string name(const std::string& input_names, uint32_t output) const;

  struct Evaluator {
    const double* values;
    uint32_t size;

    // 1 if the value was seen, and 0 if it is new or missing.
    SAPWOOD_INLINE OneOutput operator()(double value, double) const {
      const double wanted = comparable(value);
      uint32_t first = 0;
      for (uint32_t count = size; count > 1; count -= count / 2)
        first += values[first + count / 2] <= wanted ? count / 2 : 0;
      return {size > 0 && values[first] == wanted ? 1.0 : 0.0};
    }
  };

  Evaluator evaluator(const auto& address_of) const {
    return {address_of(values), static_cast<uint32_t>(values.size())};
  }
};

}  // namespace sapwood
