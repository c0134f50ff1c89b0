#include "data/cuts.hpp"

#include <cmath>

namespace sapwood {
namespace {

// The values that share bins, and the bins that are left for them.
struct Shared {
  uint64_t count = 0;
  size_t values = 0;
  size_t bins = 0;
};

// Giving one value its own bin leaves fewer rows for each other bin, so more may qualify.
std::vector<bool> find_loners(std::span<const ValueCount> values, Shared& shared) {
  std::vector<bool> alone(values.size());
  for (bool found = true; found;) {
    found = false;
    for (size_t i = 0; i < values.size() && shared.bins > 1; ++i) {
      const bool fills_a_bin = values[i].count * shared.bins >= shared.count;
      if (alone[i] || !(fills_a_bin || std::isinf(values[i].value))) continue;
      alone[i] = found = true;
      shared = {shared.count - values[i].count, shared.values - 1, shared.bins - 1};
    }
  }
  return alone;
}

}  // namespace

double threshold_between(double low, double high) {
  if (high == kInfinity) return std::numeric_limits<double>::max();
  const double middle = low / 2 + high / 2;
  return middle >= low && middle < high ? middle : low;
}

std::vector<double> choose_cuts(std::span<const ValueCount> values, size_t max_bins) {
  Shared left{0, values.size(), max_bins};
  for (const ValueCount& value : values) left.count += value.count;
  const std::vector<bool> alone =
      values.size() <= max_bins ? std::vector(values.size(), true) : find_loners(values, left);

  std::vector<double> cuts;
  uint64_t filled = 0;
  for (size_t i = 0; i + 1 < values.size(); ++i) {
    if (!alone[i]) {
      filled += values[i].count;
      --left.values;
      // Close the bin where that comes nearest to an equal share of what is left.
      const bool full = (2 * filled + values[i + 1].count) * left.bins >= 2 * left.count;
      const bool can_spare = left.bins > 1 || left.values == 0;
      if (!can_spare || !(full || alone[i + 1] || left.values < left.bins)) continue;
      --left.bins;
    }
    left.count -= filled;
    filled = 0;
    cuts.push_back(threshold_between(values[i].value, values[i + 1].value));
  }
  return cuts;
}

}  // namespace sapwood
