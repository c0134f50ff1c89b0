// Target statistics (target encoding) of a categorical column, or of a pair of them, as a
// transform. The setting `category_statistics` turns them on.
//
// A *cell* is a level, or a pair of levels, that occurred in training; a missing value counts as a
// level. The outputs are the cell's count of rows, and then its smoothed mean of each target.
#pragma once

#include "model/transform.hpp"
#include "table/view.hpp"

namespace sapwood {

// The LevelId in a categorical value plus 1, or 0 for a missing value.
SAPWOOD_INLINE uint32_t level_code(double value) { return level_of(value, kNone) + 1; }

struct TargetStatistics {
  static constexpr const char* kName = "category statistics";

  InputColumns inputs = {};
  // The cells form a compressed sparse row matrix, indexed by the two columns' level codes.
  std::vector<uint32_t> starts = {};        // each first code's first cell, and then the end
  std::vector<uint32_t> second_codes = {};  // by cell; ascending within each first code
  std::vector<float> values = {};           // by cell and output; the last row is for unseen cells

  bool operator==(const TargetStatistics&) const = default;

  static void for_each_array(auto& self, const auto& visit) {
    visit("starts", self.starts);
    visit("second_codes", self.second_codes);
    visit("values", self.values);
  }

  bool is_valid(const Schema& schema) const;
  size_t cells() const { return second_codes.size(); }
  uint32_t width() const { return static_cast<uint32_t>(values.size() / (cells() + 1)); }
  std::string name(const std::string& input_names, uint32_t output) const;

  struct Evaluator {
    uint32_t first_codes, width;
    const uint32_t* starts;
    const uint32_t* second_codes;
    const float* values;

    // Returns cells() for an unseen cell.
    SAPWOOD_INLINE uint32_t cell_of(uint32_t first_code, uint32_t second_code) const {
      if (first_code >= first_codes) return starts[first_codes];
      uint32_t cell = starts[first_code], count = starts[first_code + 1] - cell;
      for (; count > 1; count -= count / 2) {
        cell += second_codes[cell + count / 2] <= second_code ? count / 2 : 0;
      }
      return count > 0 && second_codes[cell] == second_code ? cell : starts[first_codes];
    }

    SAPWOOD_INLINE const float* operator()(double first, double second) const {
      return values + size_t{cell_of(level_code(first), level_code(second))} * width;
    }
  };

  Evaluator evaluator(const auto& address_of) const {
    return {static_cast<uint32_t>(starts.size() - 1), width(), address_of(starts),
            address_of(second_codes), address_of(values)};
  }
};

}  // namespace sapwood
