// Exact weighted quantiles that do not depend on the order of the values, or on who holds which.
//
// Each quantile's key is found a digit at a time, from integer totals that workers can add.
#pragma once

#include <span>
#include <vector>

#include "base/context.hpp"

namespace sapwood {

struct GroupedValue {
  double value;
  double weight;  // 0 leaves it out
  uint32_t group;
};

// For each group, the least of its values that has `share` of its weight at or below it, over all
// workers; 0 for an empty group. `items(range, out)` writes some of the `count` values.
std::vector<double> quantiles(Context& context, size_t count, size_t groups, double share,
                              double largest_weight, FunctionRef<void(Range, GroupedValue*)> items);

}  // namespace sapwood
