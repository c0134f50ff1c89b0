#include "train/error_bands.hpp"

#include <algorithm>
#include <cmath>

namespace sapwood::train {
namespace {

constexpr size_t kMinBandRows = 400, kMaxBands = 20;
constexpr size_t kMaxKnots = 200;  // the errors that a band keeps

using Row = HeldOutError;

// A new row's error is at most the i-th of n errors with chance i / (n + 1).
void add_knots(std::span<Row> rows, ErrorBand& band) {
  std::ranges::stable_sort(rows, {}, &Row::error);
  const double heaviest = std::ranges::max(rows, {}, &Row::weight).weight;
  const auto count = static_cast<double>(rows.size());
  std::vector<double> middles;  // of each row's share of the cumulative weight
  double total = 0;
  for (const Row& row : rows) {
    const double weight = row.weight / heaviest;
    total += weight;
    middles.push_back(total - weight / 2);
  }
  for (size_t knot = 0, last = kNone; knot < kMaxKnots; ++knot) {
    const double step = double(knot) / (kMaxKnots - 1);
    const double level = step * step * (3 - 2 * step);  // knots are closest in the tails
    const auto place = static_cast<size_t>(std::nearbyint(level * (count - 1)));
    if (std::exchange(last, place) == place) continue;
    const double share = (middles[place] / total * count + 0.5) / (count + 1);
    band.errors.push_back(rows[place].error);
    band.shares.push_back(band.shares.empty() ? share : std::max(share, band.shares.back()));
  }
}

}  // namespace

// Equal predictions share a band.
std::vector<ErrorBand> error_bands(std::vector<Row> rows, uint32_t output) {
  std::vector<ErrorBand> bands;
  std::ranges::stable_sort(rows, {}, &Row::predicted);
  const size_t count = rows.size();
  const size_t size = count / std::clamp<size_t>(count / kMinBandRows, 1, kMaxBands);
  for (size_t begin = 0, end; begin < count; begin = end) {
    end = std::min(begin + size, count);
    while (end < count && rows[end].predicted == rows[end - 1].predicted) ++end;
    if (count - end < kMinBandRows) end = count;
    bands.push_back({output, end < count ? rows[end - 1].predicted : kInfinity, {}, {}});
    add_knots(std::span(rows).subspan(begin, end - begin), bands.back());
  }
  return bands;
}

}  // namespace sapwood::train
