#include "train/windows.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "train/setting_text.hpp"

namespace sapwood::train {
namespace {

Shape to_shape(const char* name, std::span<const double> sizes) {
  Shape shape;
  for (const double size : sizes) {
    if (!(size >= 1 && size <= kMaxRows && size == std::trunc(size)))
      fail("a size in ", name, " is ", size, ", but it must be an integer of at least 1.");
    shape.push_back(static_cast<uint32_t>(size));
  }
  return shape;
}

// Extends row-major indices by an axis, on which they take the places term(i) for i below `count`.
template <class Term>
void add_axis(std::vector<uint32_t>& numbers, size_t axis_size, size_t count, const Term& term) {
  std::vector<uint32_t> longer;
  for (const uint32_t number : numbers) {
    for (size_t i = 0; i < count; ++i) longer.push_back(uint32_t(number * axis_size + term(i)));
  }
  numbers = std::move(longer);
}

}  // namespace

Shape read_input_shape(const Value& given, size_t columns) {
  if (is_none(given)) return {static_cast<uint32_t>(columns)};
  const Shape shape = to_shape("input_shape", parse_list("input_shape", given));
  double cells = 1;
  for (const uint32_t size : shape) cells *= size;
  if (shape.empty() || cells != double(columns))
    fail("input_shape is ", format_integers(shape), ", but X has ", columns, " columns.");
  return shape;
}

std::vector<Shape> read_window_shapes(const Value& given, const Shape& input) {
  const size_t square_axes = std::min<size_t>(input.size(), 2);
  std::vector<Shape> windows;
  if (is_none(given)) {
    const uint32_t side = std::min(input[0], input[square_axes - 1]);
    for (const uint32_t size :
         std::set{std::max(side / 16, 1u), std::max(side / 8, 1u), std::max(side / 4, 1u)})
      windows.emplace_back(square_axes, size);
  } else {
    ListReader in("windows", given, "[4, [2, 3]]");
    windows = in.list([&] {
      return to_shape("windows",
                      in.is_next("[") ? in.numbers() : std::vector(square_axes, in.number()));
    });
    in.finish();
  }
  if (windows.empty()) fail("windows is empty, but it must be a list of sizes.");
  for (Shape& window : windows) {
    if (window.size() > input.size() ||
        !std::equal(window.begin(), window.end(), input.begin(), std::less_equal())) {
      fail("windows has ", format_integers(window), ", which does not fit in the shape ",
           format_integers(input), ".");
    }
    window.insert(window.end(), input.begin() + std::ssize(window), input.end());
  }
  return windows;
}

WindowLayout lay_out_windows(const Shape& input, const Shape& window, size_t stride,
                             size_t pooling) {
  WindowLayout layout{{0}, {}};
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const size_t count = (input[axis] - window[axis]) / stride + 1;
    add_axis(layout.cells, input[axis], window[axis], [](size_t i) { return i; });
    add_axis(layout.positions.offsets, input[axis], count, [&](size_t i) { return i * stride; });
    add_axis(layout.positions.pools, ceil_div(count, pooling), count,
             [&](size_t i) { return i / pooling; });
  }
  return layout;
}

}  // namespace sapwood::train
