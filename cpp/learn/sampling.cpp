#include "learn/sampling.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"

namespace sapwood {
namespace {

// Cuts `items` down to the `count` with the lowest draws. Distinct items never draw alike.
void keep_lowest_draws(std::vector<uint32_t>& items, size_t count, RandomKey key) {
  std::nth_element(items.begin(), items.begin() + static_cast<ptrdiff_t>(count), items.end(),
                   [&](uint32_t a, uint32_t b) { return key.draw(a) < key.draw(b); });
  items.resize(count);
}

// The margin keeps 0.3 of 10 from becoming 4.
size_t share_of(size_t count, double fraction) {
  return static_cast<size_t>(std::ceil(static_cast<double>(count) * fraction * (1 - 1e-12)));
}

}  // namespace

std::vector<ColumnId> sample_columns(size_t columns, Portion portion, RandomKey key) {
  std::vector<ColumnId> chosen(columns);
  std::iota(chosen.begin(), chosen.end(), 0);
  const size_t count = std::min(share_of(columns, portion.fraction), portion.most);
  if (count == columns) return chosen;
  keep_lowest_draws(chosen, count, key);
  std::sort(chosen.begin(), chosen.end());
  return chosen;
}

std::vector<uint8_t> choose_hold_out(std::span<const double> targets, size_t classes,
                                     double fraction, uint64_t seed) {
  std::vector<std::vector<RowId>> strata(std::max<size_t>(classes, 1));
  for (RowId row = 0; row < targets.size(); ++row) {
    strata.at(classes == 0 ? 0 : static_cast<size_t>(targets[row])).push_back(row);
  }
  std::vector<uint8_t> held(targets.size());
  size_t seen = 0, taken = 0;
  for (std::vector<RowId>& rows : strata) {
    if (rows.empty()) continue;
    seen += rows.size();
    const size_t count = std::min(share_of(seen, fraction) - taken, rows.size() - 1);
    keep_lowest_draws(rows, count, random_key(seed, Purpose::kHoldOut));
    for (const RowId row : rows) held[row] = true;
    taken += count;
  }
  if (taken == 0) {
    fail("early stopping needs rows to hold out, and ", targets.size(),
         " rows leave none. Pass X_val and y_val, or set early_stopping=False.");
  }
  return held;
}

}  // namespace sapwood
