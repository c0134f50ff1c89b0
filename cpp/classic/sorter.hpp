// Puts a node's cases in the order of a coded or scattered column.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "classic/problem.hpp"

namespace sapwood {

using Entries = std::span<const Entry>;

class Sorter {
 public:
  // By rank and then by place. The entries last until the next call. For a scattered column the
  // cases must ascend by row, and those of its implied rank get no entry.
  Entries sort(const RankedColumn& column, std::span<const Case> cases);

 private:
  std::vector<Entry> entries_, spare_;
  std::vector<uint32_t> starts_;
};

// The sorted entries that have a value. The missing ones follow them.
inline Entries known_of(Entries sorted, const RankedColumn& column) {
  if (sorted.empty() || sorted.back().rank != column.missing) return sorted;
  return {sorted.begin(), std::ranges::lower_bound(sorted, column.missing, {}, &Entry::rank)};
}

// Calls visit(group) for each run of sorted entries that share a rank.
template <class Visit>
void for_each_group(Entries sorted, const Visit& visit) {
  for (size_t begin = 0, end = 0; begin < sorted.size(); begin = end) {
    while (end < sorted.size() && sorted[end].rank == sorted[begin].rank) ++end;
    visit(sorted.subspan(begin, end - begin));
  }
}

}  // namespace sapwood
