// Exact weighted quantiles, which depend neither on the order of the values nor on how they are
// divided among threads and workers.
//
// The method is radix selection: each quantile's sort key is found a digit at a time, from integer
// histograms that are allreduced.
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

// For each group, the smallest value that has `share` of the group's weight at or below it, over
// all workers; 0 for an empty group. `items(range, out)` writes a range of the `count` values.
std::vector<double> quantiles(Context& context, size_t count, size_t groups, double share,
                              double largest_weight, FunctionRef<void(Range, GroupedValue*)> items);

}  // namespace sapwood
