// A search on all the threads, for checks that seldom find anything.
#pragma once

#include <algorithm>
#include <vector>

#include "base/context.hpp"

namespace sapwood {

// The least index below `count` that matches, or else `count`. It covers only this worker.
template <class Matches>
size_t find_first(Context& context, size_t count, const Matches& matches) {
  constexpr size_t kRun = 1 << 16;
  std::vector<size_t> first(context.threads(), count);
  context.for_each_run(count, kRun, 1, [&](Range some, size_t thread) {
    size_t index = some.begin;
    while (index < some.end && !matches(index)) ++index;
    if (index < some.end) first[thread] = std::min(first[thread], index);
  });
  return std::ranges::min(first);
}

}  // namespace sapwood
