// Random portions of a list of numbers.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/parameters.hpp"
#include "base/random.hpp"

namespace sapwood {

// Rounded up. The margin keeps 0.3 of 10 from becoming 4.
inline size_t share_of(size_t count, double fraction) {
  return static_cast<size_t>(std::ceil(static_cast<double>(count) * fraction * (1 - 1e-12)));
}

// Keeps the items with the lowest draws, in their order. Distinct items never draw alike.
inline void keep_portion(std::vector<uint32_t>& items, Portion portion, RandomKey key) {
  const size_t count = std::min(share_of(items.size(), portion.fraction), portion.most);
  if (count == items.size()) return;
  std::vector<uint32_t> draws;
  for (const uint32_t item : items) draws.push_back(key.draw(item));
  std::ranges::nth_element(draws, draws.begin() + static_cast<ptrdiff_t>(count));
  std::erase_if(items, [&](uint32_t item) { return key.draw(item) >= draws[count]; });
}

}  // namespace sapwood
