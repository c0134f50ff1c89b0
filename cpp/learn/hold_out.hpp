// The rows that early stopping holds out.
#pragma once

#include <span>
#include <vector>

#include "base/communicator.hpp"

namespace sapwood {

// Marks `fraction` of the rows for validation. If `classes` is not 0, the targets are class
// numbers, and each class gives its share. Every class keeps at least one row for training.
std::vector<uint8_t> choose_hold_out(Communicator& workers, std::span<const double> targets,
                                     size_t classes, double fraction, uint64_t seed);

}  // namespace sapwood
