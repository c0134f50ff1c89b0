// Sampling without replacement from a list of ids, as in column subsampling.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/parameters.hpp"
#include "base/random.hpp"

namespace sapwood {

// `fraction` of `count`, rounded up. The margin keeps rounding error from making 0.3 of 10 into 4.
inline size_t share_of(size_t count, double fraction) {
  return static_cast<size_t>(std::ceil(static_cast<double>(count) * fraction * (1 - 1e-12)));
}

// Keeps the items with the lowest random draws, in their order. Distinct items never tie.
inline void keep_portion(std::vector<uint32_t>& items, Portion portion, RandomKey key) {
  const size_t count = std::min(share_of(items.size(), portion.fraction), portion.most);
  if (count == items.size()) return;
  std::vector<uint32_t> draws;
  for (const uint32_t item : items) draws.push_back(key.draw(item));
  std::ranges::nth_element(draws, draws.begin() + static_cast<ptrdiff_t>(count));
  std::erase_if(items, [&](uint32_t item) { return key.draw(item) >= draws[count]; });
}

}  // namespace sapwood
