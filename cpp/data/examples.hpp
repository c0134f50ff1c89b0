// What a learner is given: a table, with its targets and weights.
#pragma once

#include <span>

#include "base/context.hpp"
#include "table/view.hpp"

namespace sapwood {

// Beyond these, squared sums could overflow.
inline constexpr double kLargestTarget = 1e100;
inline constexpr double kLargestWeight = 1e30;

// The caller's arrays. A class is given by its number, and several targets go row by row. There may
// be no weights; a row of weight 0 must have been left out, so that it takes no row number.
struct RawTargets {
  std::span<const double> values;
  std::span<const double> weights = {};
};

// Both must outlive the learner.
struct LabelledRows {
  TableSource& table;
  RawTargets targets;
};

// Throws unless all are in range. `classes` has each target's number of classes, 0 for regression.
void check_targets(Context& context, RawTargets raw, size_t rows, std::span<const size_t> classes);

}  // namespace sapwood
