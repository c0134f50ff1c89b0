// Random choices of columns and of held-out rows.
#pragma once

#include <span>
#include <vector>

#include "base/parameters.hpp"
#include "base/random.hpp"
#include "data/binning.hpp"

namespace sapwood {

// A portion of the columns, rounded up, in ascending order.
std::vector<ColumnId> sample_columns(size_t columns, Portion portion, RandomKey key);

// Marks `fraction` of the rows for validation. If `classes` is not 0, the targets are class
// numbers, and each class gives its share. Every class keeps at least one row for training.
std::vector<uint8_t> choose_hold_out(std::span<const double> targets, size_t classes,
                                     double fraction, uint64_t seed);

}  // namespace sapwood
