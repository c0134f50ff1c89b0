#include "data/cuts.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/maths.hpp"

namespace sapwood {
namespace {

// With up to this many bins, all are equal-frequency. Of any further bins, an eighth may go to each
// tail, a sixteenth to gaps and a sixteenth to repeated values.
constexpr size_t kFewBins = 16;
constexpr uint64_t kTailsInColumn = 64;  // a tail is 1/64 of the rows
constexpr size_t kMinNeighbours = 16;    // compared with a gap or a count, on each side
constexpr uint64_t kMinSpike = 8;        // a spike's count over its neighbours' mean

// Returns the indexes of the `most` highest scores.
std::vector<size_t> highest(std::vector<std::pair<double, size_t>> scored, size_t most) {
  std::ranges::sort(scored, std::greater());
  std::vector<size_t> places;
  for (size_t i = 0; i < std::min(most, scored.size()); ++i) places.push_back(scored[i].second);
  return places;
}

// Divides the values among bins. A bin is a Range of them.
class Packer {
 public:
  explicit Packer(std::span<const ValueCount> values)
      : values_(values), before_(values.size() + 1) {
    for (size_t i = 0; i < values.size(); ++i) before_[i + 1] = before_[i] + values[i].count;
  }

  // Minimises the row count of the largest bin that has several values, by binary search. Any bins
  // left over are used to halve the largest.
  std::vector<Range> pack(Range all, size_t max_bins, Spacing spacing) {
    if (spacing != Spacing::kEqualCounts && max_bins > kFewBins) {
      const size_t spare = max_bins - kFewBins;
      const size_t neighbours = std::max(kMinNeighbours, all.size() / max_bins);
      if (spacing == Spacing::kGapsAndTails) {
        cut_tails(all, spare / 8);
      } else {
        cut_last(all, rows_in(all) / max_bins);  // or it would get only a remainder
      }
      cut_gaps(all, neighbours, spare / 16);
      cut_spikes(all, neighbours, spare / 32);
      std::ranges::sort(starts_);
    }
    uint64_t low = 0;
    for (uint64_t high = rows_in(all); low < high;) {
      const uint64_t middle = (low + high) / 2;
      if (fill(all, middle, max_bins).size() > max_bins) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    std::vector<Range> bins = fill(all, low, max_bins);
    const auto later = [&](Range a, Range b) {
      const auto shared_rows = [&](Range bin) { return bin.size() > 1 ? rows_in(bin) : 0; };
      return std::pair(shared_rows(a), b.begin) < std::pair(shared_rows(b), a.begin);
    };
    std::ranges::make_heap(bins, later);
    while (bins.size() < std::min(max_bins, all.size())) {
      std::ranges::pop_heap(bins, later);
      const Range lower = first_bin(bins.back(), rows_in(bins.back()) / 2);
      bins.back().begin = lower.end;
      std::ranges::push_heap(bins, later);
      bins.push_back(lower);
      std::ranges::push_heap(bins, later);
    }
    std::ranges::sort(bins, {}, &Range::begin);
    return bins;
  }

  uint64_t rows_in(Range bin) const { return before_[bin.end] - before_[bin.begin]; }

 private:
  // Bins shrink geometrically towards each end, down to one row. So a cut can isolate a rare class
  // in a tail to within a fraction of its size, however small it is.
  void cut_tails(Range all, size_t cuts) {
    const uint64_t tail = rows_in(all) / kTailsInColumn;
    const double log_tail = log_positive(static_cast<double>(std::max<uint64_t>(tail, 1)));
    for (size_t i = 1; tail > 0 && i <= cuts; ++i) {
      const auto rows = static_cast<uint64_t>(exponential(log_tail * double(i) / double(cuts)));
      const auto low = std::ranges::lower_bound(before_, before_[all.begin] + rows);
      starts_.push_back(size_t(low - before_.begin()));
      cut_last(all, rows);
    }
  }

  void cut_last(Range all, uint64_t rows) {
    const auto start = std::ranges::upper_bound(before_, before_[all.end] - rows) - 1;
    starts_.push_back(size_t(start - before_.begin()));
  }

  // Cuts at gaps: steps wider than the whole range of the neighbouring values on one side.
  void cut_gaps(Range all, size_t neighbours, size_t most) {
    const auto width = [&](size_t low, size_t high) {
      return values_[high].value / 2 - values_[low].value / 2;
    };
    std::vector<std::pair<double, size_t>> gaps;
    for (size_t i = all.begin + 1; i < all.end; ++i) {
      const double below =
          i > all.begin + neighbours ? width(i - 1 - neighbours, i - 1) : kInfinity;
      const double above = i + neighbours < all.end ? width(i, i + neighbours) : kInfinity;
      const double gap = width(i - 1, i), range = smaller(below, above);
      if (gap > range) gaps.emplace_back(gap / range, i);
    }
    std::ranges::copy(highest(std::move(gaps), most), std::back_inserter(starts_));
  }

  // Isolates spikes: values far more frequent than their neighbours, often codes such as 0 or -1.
  void cut_spikes(Range all, size_t neighbours, size_t most) {
    std::vector<std::pair<double, size_t>> spikes;
    for (size_t i = all.begin; i < all.end; ++i) {
      const uint64_t count = values_[i].count;
      if (count < kMinSpike) continue;
      const Range near{i - std::min(i - all.begin, neighbours),
                       std::min(i + 1 + neighbours, all.end)};
      const double ratio = double(count) * double(near.size() - 1) / double(rows_in(near) - count);
      if (ratio >= kMinSpike) spikes.emplace_back(ratio, i);
    }
    for (const size_t i : highest(std::move(spikes), most))
      starts_.insert(starts_.end(), {i, i + 1});
  }

  // As many values as fit in `capacity` rows, and at least one.
  Range first_bin(Range rest, uint64_t capacity) const {
    const auto next_start = std::ranges::upper_bound(starts_, rest.begin);
    if (next_start != starts_.end()) rest.end = std::min(rest.end, *next_start);
    const uint64_t* beyond =
        std::upper_bound(before_.data() + rest.begin + 2, before_.data() + rest.end + 1,
                         before_[rest.begin] + capacity);
    return {rest.begin, static_cast<size_t>(beyond - before_.data()) - 1};
  }

  // Gives up once there are too many bins.
  std::vector<Range> fill(Range rest, uint64_t capacity, size_t max_bins) const {
    std::vector<Range> bins;
    for (; rest.size() > 0 && bins.size() <= max_bins; rest.begin = bins.back().end) {
      bins.push_back(first_bin(rest, capacity));
    }
    return bins;
  }

  std::span<const ValueCount> values_;
  std::vector<uint64_t> before_;  // the rows below each value
  std::vector<size_t> starts_;    // the values at which a bin must start, ascending
};

}  // namespace

double threshold_between(double low, double high) {
  if (high == kInfinity) return std::numeric_limits<double>::max();
  const double middle = low / 2 + high / 2;
  return middle >= low && middle < high ? middle : low;
}

std::vector<double> choose_cuts(std::span<const ValueCount> values, size_t max_bins,
                                uint64_t least_count, Spacing spacing) {
  if (values.size() < 2) return {};
  const size_t low_infinity = std::isinf(values.front().value);
  const size_t high_infinity = std::isinf(values.back().value) && max_bins > 1 + low_infinity;
  const Range finite{low_infinity, values.size() - high_infinity};

  std::vector<double> cuts;
  Packer packer(values);
  size_t start = 0;
  const auto cut_before = [&](size_t i) {
    const uint64_t smaller_side =
        std::min(packer.rows_in({start, i}), packer.rows_in({i, values.size()}));
    if (i == 0 || i == values.size() || smaller_side < least_count) return;
    cuts.push_back(threshold_between(values[i - 1].value, values[i].value));
    start = i;
  };
  if (values.size() <= max_bins) {
    for (size_t i = 1; i < values.size(); ++i) cut_before(i);
    return cuts;
  }
  cut_before(finite.begin);
  for (const Range bin : packer.pack(finite, max_bins - low_infinity - high_infinity, spacing)) {
    cut_before(bin.end);
  }
  return cuts;
}

}  // namespace sapwood
