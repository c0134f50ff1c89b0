#include "data/cuts.hpp"

#include <algorithm>
#include <cmath>

namespace sapwood {
namespace {

// Divides the values among bins. A bin is a Range of them.
class Packer {
 public:
  explicit Packer(std::span<const ValueCount> values) : before_(values.size() + 1) {
    for (size_t i = 0; i < values.size(); ++i) before_[i + 1] = before_[i] + values[i].count;
  }

  // The fullest shared bin is as small as it can be. Bins left over then halve the fullest.
  std::vector<Range> pack(Range all, size_t max_bins) const {
    uint64_t low = 0;
    for (uint64_t high = rows_in(all); low < high;) {
      const uint64_t middle = (low + high) / 2;
      fill(all, middle, max_bins).size() > max_bins ? low = middle + 1 : high = middle;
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
  // As many values as fit in `capacity` rows, and at least one.
  Range first_bin(Range rest, uint64_t capacity) const {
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

  std::vector<uint64_t> before_;  // the rows below each value
};

}  // namespace

double threshold_between(double low, double high) {
  if (high == kInfinity) return std::numeric_limits<double>::max();
  const double middle = low / 2 + high / 2;
  return middle >= low && middle < high ? middle : low;
}

std::vector<double> choose_cuts(std::span<const ValueCount> values, size_t max_bins,
                                uint64_t least_count) {
  if (values.size() < 2) return {};
  const size_t low_infinity = std::isinf(values.front().value);
  const size_t high_infinity = std::isinf(values.back().value) && max_bins > 1 + low_infinity;
  const Range finite{low_infinity, values.size() - high_infinity};

  std::vector<double> cuts;
  const Packer packer(values);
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
  for (const Range bin : packer.pack(finite, max_bins - low_infinity - high_infinity)) {
    cut_before(bin.end);
  }
  return cuts;
}

}  // namespace sapwood
