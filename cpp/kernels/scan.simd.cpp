#include "kernels/scan.hpp"

namespace sapwood {
namespace {

// Scores every cut with the missing rows on one side, and keeps any improvement.
template <bool Bounded, bool ByMerit>
void scan(Histogram histogram, Sums missing, bool missing_left, const SplitRules rules, Cut& best) {
  const Sums withheld = missing_left ? Sums{} : missing;
  const Side total = side_of(histogram.at(histogram.bins - 1));
  for (size_t start = 0; start < histogram.bins; start += kMaxScanBins) {
    const size_t count = smaller(kMaxScanBins, histogram.bins - start);
    alignas(64) int64_t scores[kMaxScanBins];  // scores are not negative, so their bits order them
    int64_t top = 0;
    for (size_t i = 0; i < count; ++i) {
      const Sums left = histogram.at(start + i) - withheld;
      const double score = cut_score<Bounded>(side_of(left), total, rules);
      scores[i] = bits_as<int64_t>(ByMerit ? cut_merit(score, left.rows, total, rules) : score);
      top = larger(top, scores[i]);
    }
    if (!(bits_as<double>(top) > best.score)) continue;
    int64_t first = kMaxScanBins;
    for (int64_t i = 0; i < static_cast<int64_t>(count); ++i) {
      first = smaller<int64_t>(first, i + (scores[i] == top ? 0 : kMaxScanBins));
    }
    best = {bits_as<double>(top), static_cast<BinId>(start + first), missing_left};
  }
}

template <bool ByMerit>
Cut best_cut(Histogram cumulated, const SplitRules& rules, double to_beat) {
  const Sums missing = cumulated.at(0);
  const auto kernel = rules.bounded ? scan<true, ByMerit> : scan<false, ByMerit>;
  Cut best{to_beat};
  kernel(cumulated, missing, false, rules, best);
  if (missing.rows > 0) kernel(cumulated, missing, true, rules, best);
  return best.score > to_beat ? best : Cut{};
}

Cut luckiest_cut(Histogram cumulated, const SplitRules& rules) {
  Cut cut = best_cut<true>(cumulated, rules, 0);
  if (cut.score == 0) return cut;
  const Sums left = cumulated.at(cut.last_left) - (cut.missing_left ? Sums{} : cumulated.at(0));
  cut.score = cut_score(side_of(left), side_of(cumulated.at(cumulated.bins - 1)), rules);
  return cut;
}

template <bool Bounded>
void add_gains(Histogram histogram, const SplitRules rules, Side withheld,
               double* __restrict gains) {
  const Side total = side_of(histogram.at(histogram.bins - 1));
  const double own = node_score(total, rules), least = least_score(total, rules);
  for (size_t bin = 0; bin < histogram.bins; ++bin) {
    const double score = cut_score<Bounded>(side_of(histogram.at(bin)) - withheld, total, rules);
    gains[bin] += score > least ? score - own : 0.0;
  }
}

void add_gains(Histogram cumulated, const SplitRules& rules, bool missing_left, double* gains) {
  const Side withheld = side_of(missing_left ? Sums{} : cumulated.at(0));
  (rules.bounded ? add_gains<true> : add_gains<false>)(cumulated, rules, withheld, gains);
}

size_t next_promising(Histogram sides, size_t first, Sums sums, const SplitRules& given,
                      double bar) {
  constexpr size_t kRun = 64;
  const SplitRules rules = given;
  const Side total = side_of(sums);
  const auto promises = [&](size_t bin) -> int64_t {
    const Side own = side_of(sides.at(bin));
    return are_large_enough(own, total - own, rules) & may_reach(own, total - own, rules.l2, bar)
               ? 1
               : 0;
  };
  for (; first < sides.bins; first += kRun) {
    const size_t end = smaller(first + kRun, sides.bins);
    int64_t any = 0;
    for (size_t bin = first; bin < end; ++bin) any |= promises(bin);
    for (size_t bin = first; any && bin < end; ++bin) {
      if (promises(bin)) return bin;
    }
  }
  return sides.bins;
}

}  // namespace

template <Isa>
ScanKernels ScanKernels::compiled() {
  return {sapwood::best_cut<false>, sapwood::luckiest_cut, sapwood::add_gains,
          sapwood::next_promising};
}
template ScanKernels ScanKernels::compiled<kCompiledIsa>();

}  // namespace sapwood
