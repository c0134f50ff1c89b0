#include "train/error_bands.hpp"

#include <cmath>
#include <numeric>

#include "base/maths.hpp"

namespace sapwood::train {
namespace {

constexpr size_t kMaxKnots = 200;  // the errors that a band keeps

// Bands are widened by this many standard errors, which nine samples in ten stay within.
constexpr double kStandardErrors = 1.3;

// Neighbouring periods may be alike too, so the widening joins this many into one.
constexpr uint32_t kJoinedPeriods = 4;

struct WeightedError {
  double error, weight;
};

// A new row's error is at most the i-th of n errors with chance i / (n + 1).
void add_knots(std::vector<WeightedError> rows, ErrorBand& band) {
  std::ranges::stable_sort(rows, {}, &WeightedError::error);
  const auto count = static_cast<double>(rows.size());
  std::vector<double> middles;  // of each row's share of the cumulative weight
  double total = 0;
  for (const auto [error, weight] : rows) {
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

double median_of(const ErrorBand& band) {
  const auto upper = std::ranges::lower_bound(band.shares, 0.5) - band.shares.begin();
  return band.errors[std::min(size_t(upper), band.errors.size() - 1)];
}

// The variance that the clusters add to a mean, beyond what chance could show.
double excess_variance(const ClusteredMean& found) {
  if (found.clusters < 2) return 0;
  const double by_chance = 1 + 2 * std::sqrt(2 / double(found.clusters - 1));
  return std::max(found.clustered_variance - by_chance * found.independent_variance, 0.0);
}

// The design effect within the bands: how many of a band's rows are worth one independent row.
double rows_per_independent_row(const HeldOutErrors& held, std::span<const double> errors,
                                const Bands& bands, std::span<const double> sizes,
                                std::span<const uint32_t> clusters) {
  if (clusters.empty()) return 1;
  double sum = 0;
  for (const std::vector<RowId>& band : bands) {
    std::vector<double> signed_sizes, weights;
    std::vector<uint32_t> own;
    for (const RowId row : band) {
      signed_sizes.push_back(errors[row] < 0 ? -sizes[row] : sizes[row]);
      weights.push_back(held.weights[row]), own.push_back(clusters[row]);
    }
    const ClusteredMean found = clustered_mean(signed_sizes, weights, own);
    // A band that lies in one cluster has nothing to compare it with.
    if (found.clusters < 2) sum += double(band.size());
    if (found.independent_variance > 0) sum += excess_variance(found) / found.independent_variance;
  }
  return 1 + sum / double(bands.size());
}

// The factor that widens the bands. A size is a square root, so a width varies twice as much.
double widening(const HeldOutErrors& held, std::span<const double> sizes) {
  std::vector<uint32_t> long_periods;
  for (const uint32_t period : held.periods) long_periods.push_back(period / kJoinedPeriods);
  double variance = 0;
  for (const auto clusters : {std::span<const uint32_t>(held.groups), {long_periods}}) {
    if (clusters.empty()) continue;
    const ClusteredMean found = clustered_mean(sizes, held.weights, clusters);
    variance = std::max(variance, excess_variance(found) / (found.mean * found.mean));
  }
  return exponential(kStandardErrors * 2 * std::sqrt(variance));
}

// Later rows' errors may all lean one way, and the next period's may as well lean the other. So
// every second error gets the opposite bias. A mean and a median on either side of 0 show none.
std::vector<double> with_bias_of_either_sign(std::span<const double> errors,
                                             std::span<const double> weights,
                                             std::span<const double> typical_roots) {
  constexpr double kOutlier = 1000;
  const auto unit = [&](size_t row) { return typical_roots[row] * typical_roots[row]; };
  std::vector<double> relative;
  std::vector<WeightedError> rows;
  for (size_t row = 0; row < errors.size(); ++row) {
    relative.push_back(unit(row) > 0 ? std::clamp(errors[row] / unit(row), -kOutlier, kOutlier)
                                     : 0);
    rows.push_back({relative.back(), weights[row]});
  }
  ErrorBand all;
  add_knots(std::move(rows), all);
  const auto [low, high] = std::minmax({weighted_mean(relative, weights), median_of(all)});
  const double bias = std::clamp(0.0, low, high);
  std::vector<double> changed(errors.begin(), errors.end());
  for (size_t row = 1; row < changed.size(); row += 2) changed[row] -= 2 * bias * unit(row);
  return changed;
}

void add_bands(const HeldOutErrors& held, uint32_t output, bool predicts_middle,
               std::vector<ErrorBand>& added) {
  auto [predicted, errors] = held.targets[output];
  Bands bands = split_into_bands(predicted);
  double factor = 1;
  if (held.are_related()) {
    const auto [sizes, typical] = error_sizes(errors, bands);
    factor = widening(held, sizes);
    const double effect =
        std::max(rows_per_independent_row(held, errors, bands, sizes, held.groups),
                 rows_per_independent_row(held, errors, bands, sizes, held.periods));
    bands = split_into_bands(predicted, size_t(kMinBandRows * effect));
    if (!held.periods.empty() && predicts_middle)
      errors = with_bias_of_either_sign(errors, held.weights, typical);
  }
  for (const std::vector<RowId>& rows : bands) {
    ErrorBand band{output, &rows == &bands.back() ? kInfinity : predicted[rows.back()], {}, {}};
    std::vector<WeightedError> own;
    for (const RowId row : rows) own.push_back({errors[row], held.weights[row]});
    add_knots(std::move(own), band);
    if (const double median = median_of(band); factor > 1) {
      for (double& error : band.errors) error = median + factor * (error - median);
    }
    added.push_back(std::move(band));
  }
}

}  // namespace

std::vector<ErrorBand> error_bands(const HeldOutErrors& held, bool predicts_middle) {
  std::vector<ErrorBand> bands;
  for (uint32_t output = 0; output < held.targets.size(); ++output)
    add_bands(held, output, predicts_middle, bands);
  return bands;
}

}  // namespace sapwood::train
