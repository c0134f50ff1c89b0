#include "data/examples.hpp"

#include <cmath>

#include "base/error.hpp"

namespace sapwood {

void check_targets(RawTargets raw, size_t rows, std::span<const size_t> classes) {
  if (raw.values.size() != rows * classes.size() ||
      !(raw.weights.empty() || raw.weights.size() == rows)) {
    fail("the targets or the weights do not match the table's ", rows, " rows.");
  }
  for (size_t target = 0; target < classes.size(); ++target) {
    const auto count = static_cast<double>(classes[target]);
    for (size_t row = 0; row < rows; ++row) {
      const double y = raw.values[row * classes.size() + target];
      const bool usable =
          count == 0 ? std::abs(y) <= kLargestTarget
                     : y >= 0 && y < count && y == static_cast<double>(static_cast<int64_t>(y));
      if (!usable) fail("the target of row ", row, " is ", y, ", which is out of range.");
    }
  }
  for (size_t row = 0; row < raw.weights.size(); ++row) {
    if (!(raw.weights[row] > 0 && raw.weights[row] <= kLargestWeight)) {
      fail("the weight of row ", row, " is ", raw.weights[row], ", which is out of range.");
    }
  }
}

}  // namespace sapwood
