// What the training rows showed of each level of a categorical column, or of each pair of levels.
//
// A *cell* is a level or a pair that some row had; a missing value counts as a level. Each has a
// row of figures: its count of rows, and then its smoothed mean of each target. Trees split on
// those figures as they do on numeric columns.
#pragma once

#include <vector>

#include "table/view.hpp"

namespace sapwood {

// A level as statistics number it: 0 if it is missing.
SAPWOOD_INLINE uint32_t level_code(double value) { return level_of(value, kNone) + 1; }

// Statistics, borrowed from wherever they are held.
struct StatisticsView {
  FeatureId first, second;
  uint32_t first_codes, width;
  const uint32_t* starts;
  const uint32_t* second_codes;
  const float* figures;

  // A cell that no row had comes after all the others.
  SAPWOOD_INLINE uint32_t cell_of(uint32_t first_code, uint32_t second_code) const {
    if (first_code >= first_codes) return starts[first_codes];
    uint32_t cell = starts[first_code], count = starts[first_code + 1] - cell;
    for (; count > 1; count -= count / 2) {
      cell += second_codes[cell + count / 2] <= second_code ? count / 2 : 0;
    }
    return count > 0 && second_codes[cell] == second_code ? cell : starts[first_codes];
  }

  // The values are as read_values gives them. That of an absent column is ignored.
  SAPWOOD_INLINE double figure(double first_value, double second_value, uint32_t place) const {
    const uint32_t second_code = second == kNone ? 0 : level_code(second_value);
    return figures[size_t{cell_of(level_code(first_value), second_code)} * width + place];
  }
};

struct Statistics {
  FeatureId first = 0;
  FeatureId second = kNone;           // a later column, or none
  std::vector<uint32_t> starts = {};  // for each code of the first, its first cell; then the end
  std::vector<uint32_t> second_codes = {};  // by cell: ascending within each code of the first
  std::vector<float> figures = {};          // by cell, and last for any other

  bool operator==(const Statistics&) const = default;

  bool is_pair() const { return second != kNone; }
  size_t cells() const { return second_codes.size(); }
  uint32_t width() const { return static_cast<uint32_t>(figures.size() / (cells() + 1)); }

  StatisticsView view() const {
    return {first,         second,        static_cast<uint32_t>(starts.size() - 1),
            width(),       starts.data(), second_codes.data(),
            figures.data()};
  }
};

// Throws unless each is whole and of categorical columns, and all have one width.
void check_statistics(std::span<const Statistics> all, const Schema& schema);

// The schema, followed by a numeric feature for each figure of each of the statistics.
Schema with_figures(Schema schema, std::span<const Statistics> all);

}  // namespace sapwood
