#include "train/held_out_errors.hpp"

#include <cmath>
#include <numeric>

#include "train/residual_table.hpp"

namespace sapwood::train {
namespace {

constexpr size_t kMaxBands = 20;
constexpr double kMinSize = 0.1, kMaxSize = 6;
constexpr double kWinsorizedShare = 0.02;

// The mean, with the largest few lowered to the next, unless that would leave only zeros.
double winsorized_mean(std::vector<double> values) {
  std::ranges::sort(values, std::greater());
  const auto count = static_cast<double>(values.size());
  const auto lowered = static_cast<size_t>(kWinsorizedShare * count);
  if (const double cap = values[lowered]; cap > 0) std::fill_n(values.begin(), lowered, cap);
  return std::accumulate(values.begin(), values.end(), 0.0) / count;
}

}  // namespace

HeldOutErrors select(HeldOutErrors all, const RowMask& rows) {
  for (auto& [predicted, errors] : all.targets)
    predicted = select(predicted, rows), errors = select(errors, rows);
  return {std::move(all.targets), select(all.weights, rows), select(all.groups, rows),
          select(all.periods, rows)};
}

Bands split_into_bands(std::span<const double> predicted) {
  const size_t count = predicted.size();
  std::vector<std::pair<double, RowId>> order;
  for (RowId row = 0; row < count; ++row) order.emplace_back(predicted[row], row);
  std::ranges::sort(order);
  const size_t size = count / std::clamp<size_t>(count / kMinBandRows, 1, kMaxBands);
  Bands bands;
  for (size_t begin = 0, end; begin < count; begin = end) {
    end = std::min(begin + size, count);
    while (end < count && order[end].first == order[end - 1].first) ++end;
    if (count - end < kMinBandRows) end = count;
    std::vector<RowId>& band = bands.emplace_back();
    for (size_t i = begin; i < end; ++i) band.push_back(order[i].second);
  }
  return bands;
}

ErrorSizes error_sizes(std::span<const double> errors, const Bands& bands) {
  ErrorSizes found{std::vector<double>(errors.size()), std::vector<double>(errors.size())};
  for (const std::vector<RowId>& band : bands) {
    std::vector<double> roots;
    for (const RowId row : band) roots.push_back(std::sqrt(std::abs(errors[row])));
    const double typical = winsorized_mean(roots);
    for (size_t i = 0; i < band.size(); ++i) {
      found.sizes[band[i]] = typical > 0 ? std::clamp(roots[i] / typical, kMinSize, kMaxSize) : 1;
      found.typical[band[i]] = typical;
    }
  }
  return found;
}

ClusteredMean clustered_mean(std::span<const double> values, std::span<const double> weights,
                             std::span<const uint32_t> clusters) {
  ClusteredMean found{weighted_mean(values, weights)};
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  std::vector<double> sums;
  const std::vector<uint32_t> numbers = numbered_as_seen(clusters);
  for (size_t row = 0; row < values.size(); ++row) {
    const double term = weights[row] / total * (values[row] - found.mean);
    found.independent_variance += term * term;
    if (numbers[row] == sums.size()) sums.push_back(0);
    sums[numbers[row]] += term;
  }
  found.clusters = sums.size();
  if (const auto count = static_cast<double>(sums.size()); count > 1) {
    found.clustered_variance =
        std::inner_product(sums.begin(), sums.end(), sums.begin(), 0.0) * count / (count - 1);
  }
  return found;
}

double weighted_mean(std::span<const double> values, std::span<const double> weights) {
  return std::inner_product(values.begin(), values.end(), weights.begin(), 0.0) /
         std::accumulate(weights.begin(), weights.end(), 0.0);
}

std::vector<uint32_t> numbered_as_seen(std::span<const uint32_t> values) {
  return number_distinct(std::vector<uint64_t>(values.begin(), values.end())).of_row;
}

}  // namespace sapwood::train
