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

// The ratio that a variance among this many things seldom exceeds by chance.
double chance_ratio(size_t count) { return 1 + 2 * std::sqrt(2 / double(count - 1)); }

// The variance that the clusters add to a mean, beyond what chance could show.
double excess_variance(const ClusteredMean& found) {
  if (found.clusters < 2) return 0;
  const double by_chance = chance_ratio(found.clusters) * found.independent_variance;
  return std::max(found.clustered_variance - by_chance, 0.0);
}

// For each band, the mean of its rows' values by groups or by periods, whichever is less certain.
std::vector<ClusteredMean> band_means(const HeldOutErrors& held, const Bands& bands,
                                      std::span<const double> values) {
  std::vector<ClusteredMean> means(bands.size());
  for (const std::span<const uint32_t> clusters : {held.groups, held.periods}) {
    for (size_t band = 0; band < bands.size() && !clusters.empty(); ++band) {
      std::vector<double> own, weights;
      std::vector<uint32_t> numbers;
      for (const RowId row : bands[band]) {
        own.push_back(values[row]), weights.push_back(held.weights[row]);
        numbers.push_back(clusters[row]);
      }
      const ClusteredMean found = clustered_mean(own, weights, numbers);
      if (found.clustered_variance >= means[band].clustered_variance) means[band] = found;
    }
  }
  return means;
}

// How many neighbouring bands together are worth kMinBandRows independent rows.
size_t bands_to_pool(const HeldOutErrors& held, const Bands& bands, std::span<const double> errors,
                     std::vector<double> sizes) {
  for (size_t row = 0; row < sizes.size(); ++row)
    sizes[row] = std::copysign(sizes[row], errors[row]);
  const auto count = static_cast<double>(bands.size()), rows = double(held.rows()) / count;
  double design_effect = 1;
  for (const ClusteredMean& found : band_means(held, bands, sizes)) {
    if (found.clusters < 2) design_effect += rows / count;
    if (found.independent_variance > 0)
      design_effect += excess_variance(found) / found.independent_variance / count;
  }
  return size_t(std::clamp(std::nearbyint(kMinBandRows * design_effect / rows), 1.0, count));
}

// Each band's typical error, shrunk towards the others' by as much as chance could explain.
std::vector<double> band_units(const HeldOutErrors& held, const Bands& bands,
                               const ErrorSizes& found) {
  const std::vector<ClusteredMean> means = band_means(held, bands, found.sizes);
  std::vector<double> logs, units(bands.size());
  double noise = 0, spread = 0;
  for (size_t band = 0; band < bands.size(); ++band) {
    units[band] = found.typical[bands[band][0]];
    if (units[band] == 0) continue;
    logs.push_back(log_positive(units[band]));
    noise += means[band].clustered_variance;
  }
  if (logs.size() < 2) return units;
  const auto count = static_cast<double>(logs.size());
  const double centre = std::accumulate(logs.begin(), logs.end(), 0.0) / count;
  for (const double each : logs) spread += (each - centre) * (each - centre) / (count - 1);
  noise *= chance_ratio(logs.size()) / count;
  const double kept = spread > noise ? 1 - noise / spread : 0;
  for (double& unit : units) {
    if (unit > 0) unit = exponential(2 * kept * (log_positive(unit) - centre));
  }
  return units;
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
  const Bands bands = split_into_bands(predicted);
  double factor = 1;
  size_t pooled = 1;
  std::vector<double> units;
  if (held.are_related()) {
    const ErrorSizes found = error_sizes(errors, bands);
    factor = widening(held, found.sizes);
    pooled = bands_to_pool(held, bands, errors, found.sizes);
    units = band_units(held, bands, found);
    if (!held.periods.empty() && predicts_middle)
      errors = with_bias_of_either_sign(errors, held.weights, found.typical);
  }
  for (size_t own = 0; own < bands.size(); ++own) {
    std::vector<WeightedError> rows;
    const size_t first = std::min(own - std::min(own, pooled / 2), bands.size() - pooled);
    for (size_t other = first; other < first + pooled; ++other) {
      if (other != own && units[other] == 0) continue;
      const double ratio = other == own ? 1 : units[own] / units[other];
      for (const RowId row : bands[other]) rows.push_back({errors[row] * ratio, held.weights[row]});
    }
    ErrorBand band{
        output, own + 1 < bands.size() ? predicted[bands[own].back()] : kInfinity, {}, {}};
    add_knots(std::move(rows), band);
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
