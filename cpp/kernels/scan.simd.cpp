#include "kernels/scan.hpp"

namespace sapwood {
namespace {

constexpr size_t kRun = 64;  // bins that are tested together

// Keeps the first of the highest scores, if it is an improvement.
template <class ScoreOf>
SAPWOOD_INLINE void improve(Cut& best, Range bins, bool missing_left, const ScoreOf& score_of) {
  for (size_t start = bins.begin; start < bins.end; start += kMaxScanBins) {
    const size_t count = smaller(kMaxScanBins, bins.end - start);
    alignas(64) int64_t scores[kMaxScanBins];  // scores are not negative, so their bits order them
    int64_t top = 0;
    for (size_t i = 0; i < count; ++i) {
      scores[i] = bits_as<int64_t>(score_of(start + i));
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

// Scores the cuts with the missing rows on one side. Most runs of cuts are first ruled out by a
// bound that needs no division.
template <bool Bounded, bool ByMerit>
void scan(Histogram histogram, Sums missing, bool missing_left, const SplitRules rules, Cut& best) {
  const Sums withheld = missing_left ? Sums{} : missing;
  const Side total = side_of(histogram.at(histogram.bins - 1));
  const auto score_of = [&](size_t bin) {
    const Sums left = histogram.at(bin) - withheld;
    const double score = cut_score<Bounded>(side_of(left), total, rules);
    return ByMerit ? cut_merit(score, left.rows, total, rules) : score;
  };
  if (Bounded || ByMerit) return improve(best, {0, histogram.bins}, missing_left, score_of);
  for (size_t first = 0; first < histogram.bins; first += kRun) {
    const size_t end = smaller(first + kRun, histogram.bins);
    int64_t any = 0;
    for (size_t bin = first; bin < end; ++bin) {
      const Side left = side_of(histogram.at(bin) - withheld);
      any |= may_reach(left, total - left, rules.l2, best.score) ? -1 : 0;
    }
    if (any) improve(best, {first, end}, missing_left, score_of);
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

Cut best_noisy_cut(Histogram cumulated, const SplitRules& rules) {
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
  for (size_t bin = 0; bin < histogram.bins; ++bin) {
    const double score = cut_score<Bounded>(side_of(histogram.at(bin)) - withheld, total, rules);
    gains[bin] += cut_gain(score, total, rules);
  }
}

void add_gains(Histogram cumulated, const SplitRules& rules, bool missing_left, double* gains) {
  const Side withheld = side_of(missing_left ? Sums{} : cumulated.at(0));
  (rules.bounded ? add_gains<true> : add_gains<false>)(cumulated, rules, withheld, gains);
}

void improve_by_gains(Cut& best, const double* gains, size_t bins, bool missing_left,
                      SplitNoise split_noise) {
  if (!split_noise)
    return improve(best, {0, bins}, missing_left, [&](size_t bin) { return gains[bin]; });
  improve(best, {0, bins}, missing_left, [&](size_t bin) {
    return level_cut_merit(gains[bin], static_cast<uint32_t>(bin), missing_left, split_noise);
  });
}

size_t next_promising(Histogram sides, size_t first, Sums sums, const SplitRules& given,
                      double to_beat) {
  const SplitRules rules = given;
  const Side total = side_of(sums);
  const auto may_win = [&](size_t bin) -> int64_t {
    const Side own = side_of(sides.at(bin));
    return (are_large_enough(own, total - own, rules) &
            may_reach(own, total - own, rules.l2, to_beat))
               ? 1
               : 0;
  };
  for (; first < sides.bins; first += kRun) {
    const size_t end = smaller(first + kRun, sides.bins);
    int64_t any = 0;
    for (size_t bin = first; bin < end; ++bin) any |= may_win(bin);
    for (size_t bin = first; any && bin < end; ++bin) {
      if (may_win(bin)) return bin;
    }
  }
  return sides.bins;
}

}  // namespace

template <Isa>
ScanKernels ScanKernels::compiled() {
  return {sapwood::best_cut<false>, sapwood::best_noisy_cut, sapwood::add_gains,
          sapwood::improve_by_gains, sapwood::next_promising};
}
template ScanKernels ScanKernels::compiled<kCompiledIsa>();

}  // namespace sapwood
