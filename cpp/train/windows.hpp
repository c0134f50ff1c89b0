// Where a scanner's windows lie in a row that holds a sequence or an image, and which are pooled.
#pragma once

#include "model/model.hpp"

namespace sapwood::train {

using Shape = std::vector<uint32_t>;  // a size for each axis, in row-major order

// The setting "input_shape". If it is None, a row is a sequence.
Shape read_input_shape(const Value& given, size_t columns);

// The setting "windows". A number is a square on the first two axes, and any axis that a window
// leaves out is taken whole.
std::vector<Shape> read_window_shapes(const Value& given, const Shape& input);

// Every position of one window.
struct WindowLayout {
  std::vector<uint32_t> cells;  // the window's columns, relative to its offset
  Windows positions;
};

WindowLayout lay_out_windows(const Shape& input, const Shape& window, size_t stride,
                             size_t pooling);

}  // namespace sapwood::train
