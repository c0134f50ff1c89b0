#include "train/text_responses.hpp"

#include <cmath>
#include <numeric>
#include <unordered_map>

#include "base/radix_sort.hpp"

namespace sapwood::train {
namespace {

constexpr size_t kMaxClasses = 1024, kLeastClassRows = 5;
constexpr size_t kMaxBins = 32, kRowsPerBin = 30, kSweeps = 3;
constexpr double kLeastExplained = 0.1;
constexpr double kRounding = 1e-10;  // a variance below this is only rounding error

template <class Value>
double weighted_mean(const TextSample& sample, const Value& value_of) {
  double sum = 0;
  for (size_t row = 0; row < sample.rows.size(); ++row)
    sum += sample.rows[row].weight * value_of(row);
  return sum / double(sample.rows.size());
}

double mean_square(const TextSample& sample, std::span<const double> values) {
  return weighted_mean(sample, [&](size_t row) { return values[row] * values[row]; });
}

struct Sums {
  double weights = 0, squared_weights = 0, values = 0;

  void add(double weight, double value) {
    weights += weight, squared_weights += weight * weight, values += weight * value;
  }
  double mean() const { return weights > 0 ? values / weights : 0; }
};

// Subtracts each bin's mean, if the means differ by more than chance.
void remove_effect(const TextSample& sample, std::span<const uint8_t> bins,
                   std::span<double> values) {
  Sums sums[kMaxBins];
  for (size_t row = 0; row < bins.size(); ++row)
    sums[bins[row]].add(sample.rows[row].weight, values[row]);
  double chi_square = 0, degrees = 0;
  for (const Sums& bin : sums) {
    if (bin.squared_weights > 0)
      chi_square += bin.values * bin.values / bin.squared_weights, ++degrees;
  }
  if (chi_square <= mean_square(sample, values) * (degrees + 4 * std::sqrt(2 * degrees))) return;
  for (size_t row = 0; row < bins.size(); ++row) values[row] -= sums[bins[row]].mean();
}

}  // namespace

Response standardized(const TextSample& sample, std::vector<double> values) {
  if (sample.has_queries) {
    std::unordered_map<uint32_t, Sums> queries;
    for (size_t i = 0; const TextRow& row : sample.rows)
      queries[row.query].add(row.weight, values[i++]);
    for (size_t i = 0; const TextRow& row : sample.rows) values[i++] -= queries[row.query].mean();
  }
  const double mean = weighted_mean(sample, [&](size_t row) { return values[row]; });
  for (double& value : values) value -= mean;
  const double variance = mean_square(sample, values);
  const double factor = variance > kRounding ? 1 / std::sqrt(variance) : 0;
  Response response;
  for (const double value : values) response.push_back(static_cast<float>(value * factor));
  return response;
}

TargetValues::TargetValues(const TextSample& sample, size_t target) : sample_(sample) {
  for (const TextRow& row : sample.rows) values_.push_back(row.targets[target]);
  std::vector<double> distinct = values_;
  keep_distinct(distinct);
  const auto is_whole = [](double value) { return value == std::floor(value); };
  if (distinct.size() <= kMaxClasses && std::ranges::all_of(distinct, is_whole)) {
    counts_.resize(distinct.size());
    for (double& value : values_) {
      const size_t rank = std::ranges::lower_bound(distinct, value) - distinct.begin();
      value = double(rank), ++counts_[rank];
    }
    return;
  }
  const size_t tail = distinct.size() / 100;
  const double low = distinct[tail], high = distinct[distinct.size() - 1 - tail];
  for (double& value : values_)
    value = high > low ? (clamped(value, low, high) - low) / (high - low) : 0;
}

Response TargetValues::parity() const {
  std::vector<double> odd;
  for (const double rank : values_) odd.push_back(double(size_t(rank) % 2));
  return standardized(sample_, std::move(odd));
}

std::vector<Response> TargetValues::indicators(size_t limit) const {
  std::vector<size_t> ranks(classes());
  std::iota(ranks.begin(), ranks.end(), 0);
  std::erase_if(ranks, [&](size_t rank) { return counts_[rank] < kLeastClassRows; });
  std::ranges::stable_sort(ranks, std::greater(), [&](size_t rank) { return counts_[rank]; });
  ranks.resize(std::min(ranks.size(), limit));
  std::ranges::sort(ranks);
  std::vector<Response> responses;
  for (const size_t rank : ranks) {
    std::vector<double> is_class;
    for (const double value : values_) is_class.push_back(value == double(rank));
    responses.push_back(standardized(sample_, std::move(is_class)));
  }
  return responses;
}

// A value's bin follows from the middle of its run in sorted order, which sets a frequent one
// apart.
OtherColumns::OtherColumns(const TextSample& sample) : sample_(sample) {
  const size_t rows = sample.rows.size(),
               count = std::clamp<size_t>(rows / kRowsPerBin, 2, kMaxBins);
  for (size_t column = 0; column < sample.rows[0].columns.size(); ++column) {
    std::vector<float> sorted;
    for (const TextRow& row : sample.rows) sorted.push_back(row.columns[column]);
    radix_sort(sorted, order_key);
    if (sorted.front() == sorted.back()) continue;
    std::vector<uint8_t>& bins = bins_.emplace_back();
    for (const TextRow& row : sample.rows) {
      const auto [first, last] = std::ranges::equal_range(sorted, row.columns[column]);
      const size_t twice_middle = (first - sorted.begin()) + (last - sorted.begin());
      bins.push_back(static_cast<uint8_t>(twice_middle * count / (2 * rows)));
    }
  }
}

std::optional<Response> OtherColumns::residual(const Response& response) const {
  std::vector<double> rest(response.begin(), response.end());
  for (size_t sweep = 0; sweep < kSweeps; ++sweep) {
    for (const std::vector<uint8_t>& bins : bins_) remove_effect(sample_, bins, rest);
  }
  if (mean_square(sample_, rest) > 1 - kLeastExplained) return {};
  return standardized(sample_, std::move(rest));
}

std::vector<Response> OtherColumns::interactions(const Response& response) const {
  std::vector<Response> products;
  for (const std::vector<uint8_t>& bins : bins_) {
    const double mean = weighted_mean(sample_, [&](size_t row) { return bins[row]; });
    std::vector<double> product;
    for (size_t row = 0; row < bins.size(); ++row)
      product.push_back((bins[row] - mean) * response[row]);
    products.push_back(standardized(sample_, std::move(product)));
  }
  return products;
}

double Association::z_score() const {
  return variances_ > 0 ? sum_ / std::sqrt(variances_ + std::max(covariances_, 0.0)) : 0;
}

double z_score(const TextSample& sample, std::span<const float> feature, const Response& response) {
  const Response centred = standardized(sample, {feature.begin(), feature.end()});
  Association association(sample, response);
  for (size_t row = 0; row < centred.size(); ++row) association.add(row, centred[row]);
  return association.z_score();
}

}  // namespace sapwood::train
