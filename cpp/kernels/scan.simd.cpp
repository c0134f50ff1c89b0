#include "kernels/scan.hpp"

namespace sapwood {
namespace {

// Scores every cut with `withheld` moved from its left to its right, and keeps any improvement.
void scan(Histogram histogram, Side withheld, bool missing_left, const SplitRules rules,
          Cut& best) {
  const Side total = side_of(histogram.at(histogram.bins - 1));
  alignas(64) int64_t scores[kMaxScanBins];  // scores are not negative, so their bits order them
  int64_t top = 0;
  for (size_t bin = 0; bin < histogram.bins; ++bin) {
    const Side left = side_of(histogram.at(bin)) - withheld;
    scores[bin] = bits_as<int64_t>(split_score(left, total - left, rules));
    top = larger(top, scores[bin]);
  }
  if (!(bits_as<double>(top) > best.score)) return;
  int64_t first = kMaxScanBins;
  for (int64_t bin = 0; bin < static_cast<int64_t>(histogram.bins); ++bin) {
    first = smaller<int64_t>(first, bin + (scores[bin] == top ? 0 : kMaxScanBins));
  }
  best = {bits_as<double>(top), static_cast<BinId>(first), missing_left};
}

Cut best_cut(Histogram cumulated, const SplitRules& rules, double to_beat) {
  const Side missing = side_of(cumulated.at(0));
  Cut best{to_beat};
  scan(cumulated, missing, false, rules, best);
  if (missing.rows > 0) scan(cumulated, {0, 0, 0}, true, rules, best);
  return best.score > to_beat ? best : Cut{};
}

}  // namespace

template <Isa>
ScanKernels ScanKernels::compiled() {
  return {sapwood::best_cut};
}
template ScanKernels ScanKernels::compiled<kCompiledIsa>();

}  // namespace sapwood
