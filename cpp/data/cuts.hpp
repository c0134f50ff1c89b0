// Where to cut a numeric column into bins.
#pragma once

#include <span>
#include <vector>

#include "table/schema.hpp"

namespace sapwood {

struct ValueCount {
  double value = 0;
  uint64_t count = 0;
};

// A threshold t with low <= t < high: the midpoint, where there is one.
double threshold_between(double low, double high);

// Where extra cuts go, besides those at quantiles. kGaps also isolates frequent values.
enum class Spacing { kEqualCounts, kGaps, kGapsAndTails };

// Times get no tail cuts: all future times fall in the last bin, so it must not be tiny.
inline Spacing spacing_for(ColumnKind kind) {
  return is_timestamp(kind) ? Spacing::kGaps : Spacing::kGapsAndTails;
}

// Ascending cuts that divide ascending, distinct `values` into at most `max_bins` bins. Some cuts
// go to the tails, to wide gaps and around repeated values, which equal-frequency bins would hide.
// The others make the counts about equal. A value common enough to fill a bin, or an infinity, gets
// a bin of its own. A bin with a count below `least_count` is merged with the next.
std::vector<double> choose_cuts(std::span<const ValueCount> values, size_t max_bins,
                                uint64_t least_count = 1, Spacing spacing = Spacing::kGapsAndTails);

}  // namespace sapwood
