// Sorts a node's cases by their rank in a coded or sparse column.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "classic/problem.hpp"

namespace sapwood {

using Entries = std::span<const Entry>;

class Sorter {
 public:
  // Sorts by rank and then by position. The entries are valid until the next call. For a sparse
  // column the cases must be in ascending order of row, and those with the implied rank get no
  // entry.
  Entries sort(const RankedColumn& column, std::span<const Case> cases);

 private:
  std::vector<Entry> entries_, spare_;
  std::vector<uint32_t> starts_;
};

// The entries that are not missing. They come first, because missing values rank last.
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
