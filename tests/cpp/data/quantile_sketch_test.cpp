#include "data/quantile_sketch.hpp"

#include <map>

#include "base/quantiles.hpp"
#include "support/harness.hpp"
#include "support/rng.hpp"

namespace sapwood::test {
namespace {

// Weights vary a millionfold, and some values repeat.
std::vector<WeightedValue> stream(size_t count, uint64_t seed) {
  Rng rng(seed);
  std::vector<WeightedValue> values(count);
  for (auto& [value, weight] : values) {
    value = static_cast<uint32_t>(rng.chance(0.1) ? rng.below(5) << 18 : rng.below(1 << 20));
    weight = rng.chance(0.001) ? 1'000'000 : rng.between(0, 1000);
  }
  if (seed % 2) std::ranges::sort(values, {}, &WeightedValue::value);
  return values;
}

// Every bound holds of the true weights, and no more than the error lies between two points.
void check_bounds(const QuantileSummary& summary, const std::vector<WeightedValue>& values) {
  std::map<uint32_t, int64_t> weights;
  for (const auto [value, weight] : values) weights[value] += weight;
  auto point = summary.points().begin();
  int64_t below = 0, between = 0;
  CHECK(point->value == weights.begin()->first &&
        summary.points().back().value == weights.rbegin()->first);
  for (const auto& [value, weight] : weights) {
    if (value == point->value) {
      CHECK(point->least_below <= below && point->least_at <= weight &&
            below + weight <= point->most_through);
      CHECK_LE(std::exchange(between, 0), summary.error());
      ++point;
    } else {
      between += weight;
    }
    below += weight;
  }
  CHECK_EQ(summary.weight(), below);
}

TEST(a_sketch_keeps_its_rank_error_within_twice_the_weight_over_its_gaps) {
  uint64_t seed = 0;
  for (const size_t count : {1, 40, 5000, 140'000, 140'001}) {
    const std::vector<WeightedValue> values = stream(count, ++seed);
    for (const size_t gaps : {1, 7, 254}) {
      const Note note(count, " values and ", gaps, " gaps");
      QuantileSketch sketch(gaps);
      for (const auto [value, weight] : values) sketch.add(value, weight);
      const QuantileSummary summary = sketch.finish();
      check_bounds(summary, values);
      CHECK_LE(summary.points().size(), gaps + 1);
      CHECK_LE(summary.error(), 2 * summary.weight() / int64_t(gaps));
    }
  }
}

TEST(a_run_of_one_value_gives_the_same_sketch_whole_or_in_pieces) {
  const std::vector<WeightedValue> values = stream(90'000, 1);
  QuantileSketch whole(7), pieces(7);
  for (const auto [value, weight] : values) {
    whole.add(value, weight + 1);
    pieces.add(value, weight), pieces.add(value, 1);
  }
  CHECK(std::ranges::equal(whole.finish().points(), pieces.finish().points(), {},
                           &QuantileSummary::Point::value, &QuantileSummary::Point::value));
}

TEST(merging_adds_the_errors_and_pruning_adds_one_gap) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    QuantileSummary all;
    std::vector<WeightedValue> values;
    for (uint64_t part = 0; part < 5; ++part) {
      std::vector<WeightedValue> some = stream(50 + 200 * part, 5 * seed + part);
      QuantileSummary own(some);
      own.prune(10 + seed);
      const int64_t error = all.error() + own.error();
      all = all.merged(own);
      values.insert(values.end(), some.begin(), some.end());
      CHECK_EQ(all.error(), error);
      check_bounds(all, values);
      all.prune(12);
      CHECK_LE(all.points().size(), 13);
      CHECK_LE(all.error(), error + all.weight() / 12 + 1);
      check_bounds(all, values);
    }
  }
}

TEST(exact_quantiles_are_those_that_sorting_gives) {
  Rng rng(1);
  Context context({.threads = 3});
  for (const uint32_t groups : {1, 7, 900}) {
    std::vector<GroupedValue> items(9000);
    for (auto& item : items)
      item = {std::round(50 * rng.bell()) / 7, double(rng.below(4)), uint32_t(rng.below(groups))};
    for (const double share : {0.001, 0.25, 0.5, 0.999}) {
      const auto found = quantiles(context, items.size(), groups + 1, share, 3,
                                   [&](Range some, GroupedValue* out) {
                                     std::copy_n(&items[some.begin], some.size(), out);
                                   });
      std::vector<std::vector<double>> repeated(groups + 1);
      for (const auto& item : items)
        repeated[item.group].insert(repeated[item.group].end(), size_t(item.weight), item.value);
      for (size_t group = 0; group <= groups; ++group) {
        std::vector<double>& own = repeated[group];
        std::ranges::sort(own);
        CHECK_EQ(found[group],
                 own.empty() ? 0 : own[size_t(std::ceil(share * double(own.size()) - 1e-9)) - 1]);
      }
    }
  }
}

}  // namespace
}  // namespace sapwood::test
