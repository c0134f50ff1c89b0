#include "data/examples.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/find_first.hpp"

namespace sapwood {

void check_targets(Context& context, RawTargets raw, size_t rows, std::span<const size_t> classes) {
  if (raw.values.size() != rows * classes.size() ||
      !(raw.weights.empty() || raw.weights.size() == rows)) {
    fail("the targets or the weights do not match the table's ", rows, " rows.");
  }
  for (size_t target = 0; target < classes.size(); ++target) {
    const auto count = static_cast<double>(classes[target]);
    const auto value = [&](size_t row) { return raw.values[row * classes.size() + target]; };
    const size_t bad = find_first(context, rows, [&](size_t row) {
      const double y = value(row);
      return !(count == 0
                   ? std::abs(y) <= kLargestTarget
                   : y >= 0 && y < count && y == static_cast<double>(static_cast<int64_t>(y)));
    });
    if (bad < rows) fail("the target of row ", bad, " is ", value(bad), ", which is out of range.");
  }
  const size_t bad = find_first(context, raw.weights.size(), [&](size_t row) {
    return !(raw.weights[row] > 0 && raw.weights[row] <= kLargestWeight);
  });
  if (bad < raw.weights.size())
    fail("the weight of row ", bad, " is ", raw.weights[bad], ", which is out of range.");
}

}  // namespace sapwood
