// Where a column's bin lies in a row of a feature group, for RowTable and the kernels that read it.
#pragma once

#include "base/types.hpp"

namespace sapwood {

inline constexpr size_t kGroupRowBytes = 32;

// A packed column's bin is a digit of its byte, in a mixed radix: byte / step % bins.
struct Digit {
  uint16_t step = 1, bins = 0;
  uint16_t joint_bins = 0;  // of the byte, or 0 if the column has it to itself
};

}  // namespace sapwood
