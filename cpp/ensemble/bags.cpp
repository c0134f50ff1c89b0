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

size_t count_units(const Settings& settings, size_t rows) {
  return settings.groups.empty() ? rows : size_t{std::ranges::max(settings.groups)} + 1;
}

std::vector<double> group_means(std::span<const double> values, std::span<const uint32_t> groups,
                                size_t count) {
  std::vector<double> means(count), sizes(count);
  for (size_t row = 0; row < values.size(); ++row)
    means[groups[row]] += values[row], ++sizes[groups[row]];
  for (size_t group = 0; group < count; ++group) means[group] /= sizes[group];
  return means;
}

// The number of draws from so many units, which hold so many rows. "max_samples" counts rows.
size_t count_draws(const Settings& settings, size_t units, size_t rows) {
  const size_t wanted = settings.rows.of(rows, "max_samples");
  return std::max<size_t>((wanted * units + rows / 2) / rows, 1);
}

std::vector<uint32_t> draw_units(const Settings& settings, size_t tree, size_t units, size_t rows,
                                 std::span<const double> rates) {
  const size_t count = count_draws(settings, units, rows);
  const RandomKey key = random_key(settings.seed, Purpose::kBag, 2 * tree);
  if (rates.empty()) return draw(count, units, settings.rows.replaces, key);
  const RandomKey period{
      mix(random_key(settings.seed, Purpose::kBag, tree / kExclusionPeriod).state)};
  std::vector<double> own(rates.begin(), rates.end());
  for (uint32_t unit = 0; unit < own.size(); ++unit) {
    if (own[unit] <= kHighRate) continue;
    const bool excluded = period.draw_below(unit, kExclusionPeriod) == tree % kExclusionPeriod;
    own[unit] = excluded ? 0 : own[unit] / (1 - kExcludedShare);
  }
  return draw_by_weight(count, own, key);
}

// The chance that so many draws from a row's cases all miss the first.
double chance_of_missing(double cases, uint32_t draws) {
  double chance = cases > 1 ? 1 : 0;
  for (uint32_t i = 0; i < draws && chance > 0; ++i) chance *= 1 - 1 / cases;
  return chance;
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
  const size_t units = count_units(settings, all);
  const std::vector<uint32_t> drawn = draw_units(settings, tree, units, all, rates);
  if (settings.groups.empty()) return drawn;
  std::vector<std::vector<uint32_t>> members(units);
  for (RowId row = 0; row < settings.groups.size(); ++row)
    members[settings.groups[row]].push_back(row);
  std::vector<uint32_t> rows;
  for (const uint32_t group : drawn)
    rows.insert(rows.end(), members[group].begin(), members[group].end());
  return rows;
}

std::vector<FeatureId> draw_features(const Settings& settings, size_t tree, size_t all) {
  return draw(settings.features.of(all, "max_features"), all, settings.features.replaces,
              random_key(settings.seed, Purpose::kBag, 2 * tree + 1));
}

std::vector<FeatureId> features_for_tree(const Settings& settings, size_t tree,
                                         const Schema& schema) {
  std::vector<FeatureId> features = draw_features(settings, tree, schema.input_count());
  const DerivedFeatures& derived = schema.derived;
  if (derived.empty()) return features;
  for (FeatureId& id : features) id += id >= derived.first ? FeatureId(derived.size()) : 0;
  const std::vector<FeatureId> left_out = derived.overlapping_pairs(
      random_key(settings.seed, Purpose::kStatisticPairs, tree), [](FeatureId) { return true; });
  for (FeatureId id = derived.first; derived.contains(id); ++id) {
    if (places_among(features, derived.inputs_of(id)) && !std::ranges::binary_search(left_out, id))
      features.push_back(id);
  }
  return features;
}

std::optional<InputColumns> places_among(std::span<const FeatureId> drawn, InputColumns inputs) {
  const auto place = [&](FeatureId id) {
    return static_cast<FeatureId>(std::ranges::find(drawn, id) - drawn.begin());
  };
  const InputColumns places{place(inputs.first), inputs.is_pair() ? place(inputs.second) : kNone};
  if (places.contains(FeatureId(drawn.size())) || places.first > places.second) return {};
  return places;
}

Bags::Bags(const Problem& problem, const Settings& settings)
    : problem_(problem), settings_(settings), units_(count_units(settings, problem.input_rows())) {
  if (settings.folds > 0 && settings.given_folds.empty())
    fold_of_row_ = assign_folds(problem, settings.folds, settings.seed);
  weights_ = problem.weights;
  if (settings.balances_bags) {
    weights_.resize(problem.input_rows(), 1);
    balance_classes(problem, weights_);
  }
  if (!settings.rows.replaces || weights_.empty()) return;
  rates_ =
      rates_of(settings.groups.empty() ? weights_ : group_means(weights_, settings.groups, units_));
  if (rates_.empty()) return;
  for (RowId row = 0; row < weights_.size(); ++row) weights_[row] /= rates_[unit_of(row)];
}

double Bags::chance_left_out(RowId row) const {
  if (rates_.empty() || !settings_.counts.empty()) return 1;
  if (settings_.groups.empty() && !settings_.given_folds.empty()) return 1;
  const auto draws = double(count_draws(settings_, units_, problem_.input_rows()));
  const double rate = rates_[unit_of(row)], out = rate > kHighRate ? kExcludedShare : 0;
  return out + (1 - out) * exp_negative(-rate / (1 - out) * draws / double(units_));
}

// Marks the rows that the tree may learn from. It is empty if there are no folds.
std::vector<uint8_t> Bags::rows_of_fold(size_t tree) const {
  const std::span<const Fold> given = settings_.given_folds;
  std::vector<uint8_t> allowed(given.empty() ? fold_of_row_.size() : problem_.input_rows());
  for (RowId row = 0; row < fold_of_row_.size(); ++row)
    allowed[row] = fold_of_row_[row] != tree % settings_.folds;
  if (given.empty()) return allowed;
  for (const RowId row : given[tree % given.size()].training) allowed[row] = 1;
  return allowed;
}

// How many times each unit is drawn, among those that have an allowed row.
std::vector<uint32_t> Bags::unit_counts(size_t tree, std::span<const uint8_t> allowed) const {
  std::vector<uint32_t> times(units_);
  if (allowed.empty()) {
    for (const uint32_t unit : draw_units(settings_, tree, units_, problem_.input_rows(), rates_))
      ++times[unit];
    return times;
  }
  std::vector<uint8_t> has_rows(units_);
  for (RowId row = 0; row < allowed.size(); ++row) has_rows[unit_of(row)] |= allowed[row];
  std::vector<uint32_t> units;
  std::vector<double> rates;
  for (uint32_t unit = 0; unit < units_; ++unit) {
    if (!has_rows[unit]) continue;
    units.push_back(unit);
    if (!rates_.empty()) rates.push_back(rates_[unit]);
  }
  const auto rows = static_cast<size_t>(std::ranges::count(allowed, 1));
  for (const uint32_t i : draw_units(settings_, tree, units.size(), rows, rates)) ++times[units[i]];
  return times;
}

std::vector<uint32_t> Bags::draw_counts(size_t tree) const {
  const std::vector<uint8_t> allowed = rows_of_fold(tree);
  std::vector<uint32_t> by_unit = unit_counts(tree, allowed);
  if (settings_.groups.empty()) return by_unit;
  std::vector<uint32_t> times(problem_.input_rows());
  for (RowId row = 0; row < times.size(); ++row)
    times[row] = allowed.empty() || allowed[row] ? by_unit[unit_of(row)] : 0;
  return times;
}

std::vector<RowId> Bags::left_out(size_t tree, Range range) const {
  const std::vector<uint32_t> times = unit_counts(tree, rows_of_fold(tree));
  std::vector<RowId> rows;
  const RandomKey key = random_key(settings_.seed, Purpose::kCountFolds, tree);
  const auto add = [&](RowId row) {
    const uint32_t draws = times[unit_of(row)];
    if (draws == 0 || (!settings_.counts.empty() &&
                       key.draw(row) * 0x1p-32 < chance_of_missing(settings_.counts[row], draws)))
      rows.push_back(row);
  };
  if (const std::span<const Fold> given = settings_.given_folds; !given.empty()) {
    for (const RowId row : given[tree % given.size()].held_out) {
      if (range.begin <= row && row < range.end) add(row);
    }
    return rows;
  }
  for (auto row = static_cast<RowId>(range.begin); row < range.end; ++row) add(row);
  return rows;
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
