#include "ensemble/bags.hpp"

#include <bit>
#include <numeric>

#include "base/buffer.hpp"

namespace sapwood::ensemble {
namespace {

// A row gets at most one draw in this many. Otherwise a single heavy row could take them all.
constexpr size_t kMinEffectiveRows = 8;

// A row whose rate is above kHighRate would be in nearly every bag, and have no out-of-bag
// prediction. So it is excluded from one tree in every kExclusionPeriod, and drawn more often for
// the others.
constexpr size_t kExclusionPeriod = 8;
constexpr double kHighRate = 1.5, kExcludedShare = 1.0 / kExclusionPeriod;

std::vector<uint32_t> draw(size_t count, size_t all, bool replaces, RandomKey key) {
  require_memory(4 * double(count), "the draws of one tree");
  std::vector<uint32_t> drawn(replaces ? count : all);
  if (replaces) {
    for (uint32_t i = 0; i < count; ++i) drawn[i] = key.draw_below(i, all);
    return drawn;
  }
  std::iota(drawn.begin(), drawn.end(), 0);
  if (count < all) shuffle(drawn, count, key);
  drawn.resize(count);
  return drawn;
}

// Rescales `weights`, which are by input row, so that a target's classes have equal totals.
void balance_classes(const Problem& problem, std::span<double> weights) {
  std::vector<double> factors(problem.outputs());
  for (size_t t = 0; t < problem.targets; ++t) {
    for (RowId row = 0; row < weights.size(); ++row) {
      factors[problem.output_of(row * problem.stride, t)] += weights[row];
    }
    const std::span own(&factors[problem.first_output[t]], problem.classes[t].labels.size());
    const double each = std::accumulate(own.begin(), own.end(), 0.0) /
                        double(own.size() - size_t(std::ranges::count(own, 0.0)));
    for (double& factor : own) factor = factor > 0 ? each / factor : 0;
  }
  for (RowId row = 0; row < weights.size(); ++row) {
    for (size_t t = 0; t < problem.targets; ++t)
      weights[row] *= factors[problem.output_of(row * problem.stride, t)];
  }
}

// Sampling rates in proportion to the weights, with the heaviest capped. Empty if all are equal.
std::vector<double> rates_of(std::vector<double> weights) {
  if (weights.size() <= kMinEffectiveRows) return {};
  std::vector<double> sorted = weights;
  std::ranges::sort(sorted);
  // Solve cap = (the sum of the capped weights) / kMinEffectiveRows. The solution is the minimum,
  // over k, of the sum without the k heaviest rows divided by kMinEffectiveRows - k.
  const auto heaviest = sorted.end() - (kMinEffectiveRows - 1);
  double rest = std::accumulate(sorted.begin(), heaviest, 0.0), cap = rest;
  for (size_t i = 0; i + 1 < kMinEffectiveRows; ++i)
    cap = std::min(cap, (rest += heaviest[ptrdiff_t(i)]) / double(i + 2));
  if (std::min(cap, sorted.back()) <= sorted[0] * (1 + kTie)) return {};
  for (double& weight : weights) weight = std::min(weight, cap);
  const double mean = std::accumulate(weights.begin(), weights.end(), 0.0) / double(weights.size());
  for (double& weight : weights) weight = std::max(weight / mean, kMinCaseWeight);
  return weights;
}

}  // namespace

// Inverse-CDF sampling. A guide table, indexed by the random number's top bits, replaces the binary
// search for each draw.
std::vector<uint32_t> draw_by_weight(size_t count, std::span<const double> weights, RandomKey key) {
  require_memory(4 * double(count), "the draws of one tree");
  std::vector<double> ends(weights.size());
  std::partial_sum(weights.begin(), weights.end(), ends.begin());
  const auto find = [&](uint32_t position, uint32_t number) {
    const double point = number * 0x1p-32 * ends.back();
    while (position + 1 < ends.size() && ends[position] <= point) ++position;
    return position;
  };
  const auto shift = std::countl_zero(static_cast<uint32_t>(ends.size()));
  std::vector<uint32_t> starts(size_t{1} << (32 - shift)), drawn(count);
  for (size_t i = 1; i < starts.size(); ++i) starts[i] = find(starts[i - 1], uint32_t(i << shift));
  for (uint32_t i = 0; i < count; ++i) drawn[i] = find(starts[key.draw(i) >> shift], key.draw(i));
  return drawn;
}

void shuffle(std::span<uint32_t> items, size_t count, RandomKey key) {
  for (uint32_t i = 0; i < count; ++i) {
    std::swap(items[i], items[i + key.draw_below(i, items.size() - i)]);
  }
}

std::vector<uint32_t> draw_rows(const Settings& settings, size_t tree, size_t all,
                                std::span<const double> rates) {
  const size_t count = settings.rows.of(all, "max_samples");
  const RandomKey key = random_key(settings.seed, Purpose::kBag, 2 * tree);
  if (rates.empty()) return draw(count, all, settings.rows.replaces, key);
  const RandomKey period{
      mix(random_key(settings.seed, Purpose::kBag, tree / kExclusionPeriod).state)};
  std::vector<double> own(rates.begin(), rates.end());
  for (RowId row = 0; row < own.size(); ++row) {
    if (own[row] <= kHighRate) continue;
    const bool excluded = period.draw_below(row, kExclusionPeriod) == tree % kExclusionPeriod;
    own[row] = excluded ? 0 : own[row] / (1 - kExcludedShare);
  }
  return draw_by_weight(count, own, key);
}

std::vector<FeatureId> draw_features(const Settings& settings, size_t tree, size_t all) {
  return draw(settings.features.of(all, "max_features"), all, settings.features.replaces,
              random_key(settings.seed, Purpose::kBag, 2 * tree + 1));
}

Bags::Bags(const Problem& problem, const Settings& settings)
    : problem_(problem), settings_(settings) {
  if (settings.folds > 0) fold_of_row_ = assign_folds(problem, settings.folds, settings.seed);
  weights_ = problem.weights;
  if (settings.balances_bags) {
    weights_.resize(problem.input_rows(), 1);
    balance_classes(problem, weights_);
  }
  if (settings.rows.replaces) rates_ = rates_of(weights_);
  for (RowId row = 0; row < rates_.size(); ++row) weights_[row] /= rates_[row];
}

double Bags::chance_left_out(RowId row) const {
  if (rates_.empty()) return 1;
  const auto draws = double(settings_.rows.of(rates_.size(), "max_samples"));
  const double out = rates_[row] > kHighRate ? kExcludedShare : 0;
  return out + (1 - out) * exp_negative(-rates_[row] / (1 - out) * draws / double(rates_.size()));
}

std::vector<uint32_t> Bags::draw_counts(size_t tree) const {
  std::vector<uint32_t> times(problem_.input_rows());
  if (settings_.folds == 0) {
    for (const uint32_t row : draw_rows(settings_, tree, times.size(), rates_)) ++times[row];
    return times;
  }
  std::vector<uint32_t> others;
  std::vector<double> rates;
  for (uint32_t row = 0; row < times.size(); ++row) {
    if (fold_of_row_[row] == tree % settings_.folds) continue;
    others.push_back(row);
    if (!rates_.empty()) rates.push_back(rates_[row]);
  }
  for (const uint32_t i : draw_rows(settings_, tree, others.size(), rates)) ++times[others[i]];
  return times;
}

std::vector<Case> Bags::cases(size_t tree) const {
  const std::vector<uint32_t> counts = draw_counts(tree);
  const auto& offsets = problem_.windows.offsets;
  std::vector<double> weights = weights_;
  for (RowId row = 0; row < weights.size(); ++row) weights[row] *= counts[row];
  if (settings_.balances_bags) balance_classes(problem_, weights);
  const size_t all = (counts.size() - size_t(std::ranges::count(counts, 0u))) * offsets.size();
  const RowSample windows = row_sample(random_key(settings_.seed, Purpose::kWindowSample, tree),
                                       double(settings_.max_windows) / double(all));
  std::vector<Case> cases;
  cases.reserve(std::min(all, settings_.max_windows + settings_.max_windows / 64));
  for (RowId row = 0; row < counts.size(); ++row) {
    if (counts[row] == 0) continue;
    const RowId first = row * problem_.stride;
    Case each = problem_.case_of(first, 1, weights.empty() ? counts[row] : weights[row]);
    for (const uint32_t offset : offsets) {
      each.row = first + offset;
      if (cases.empty() || windows.keeps(each.row)) cases.push_back(each);
    }
  }
  return cases;
}

}  // namespace sapwood::ensemble
