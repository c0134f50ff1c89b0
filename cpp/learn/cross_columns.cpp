#include "learn/cross_columns.hpp"

#include "base/radix_sort.hpp"
#include "base/random.hpp"
#include "data/cuts.hpp"

namespace sapwood {
namespace {

constexpr size_t kBinsInAll = 8192, kMinBins = 32;
constexpr uint32_t kDrawsPerBin = 12;

// The outer bins are as wide as their neighbours, but a column of one sign keeps it.
std::vector<double> edges_of(const std::vector<double>& cuts) {
  const size_t last = cuts.size() - 1;
  double low = cuts[0] - (last > 0 ? cuts[1] - cuts[0] : 1);
  double high = cuts[last] + (last > 0 ? cuts[last] - cuts[last - 1] : 1);
  if (cuts[0] > 0) low = std::max(low, -cuts[0]);
  if (cuts[last] < 0) high = std::min(high, -cuts[last]);
  std::vector<double> edges{low};
  edges.insert(edges.end(), cuts.begin(), cuts.end());
  edges.push_back(high);
  return edges;
}

// About the interquartile range, since the bins hold about equal counts.
double spread_of(const std::vector<double>& edges) {
  const size_t quarter = (edges.size() - 1) / 4;
  return edges[edges.size() - 1 - quarter] - edges[quarter];
}

}  // namespace

bool can_cross(const Binning& binning, FeatureId feature) {
  const ColumnId id = column_of(binning, feature);
  if (id == kNone) return false;
  const Feature& own = binning.schema.features[feature];
  const std::vector<double>& cuts = binning.columns[id].cuts;
  return own.kind == ColumnKind::kNumber && own.origin == 0 && !cuts.empty() &&
         std::max(-cuts.front(), cuts.back()) < kLargestCrossInput / 4;
}

std::vector<CrossFeatures> cross_transforms(const Binning& binning,
                                            std::span<const Cross> crosses) {
  const auto edges = [&](FeatureId feature) {
    return edges_of(binning.columns[column_of(binning, feature)].cuts);
  };
  std::vector<CrossFeatures> all;
  for (const auto& [inputs, operation] : crosses) {
    if (!can_cross(binning, inputs.first) || !can_cross(binning, inputs.second)) continue;
    auto own = std::ranges::find(all, inputs, &CrossFeatures::inputs);
    if (own == all.end()) {
      own = all.insert(own, {inputs, edges(inputs.first), edges(inputs.second)});
      const double second = std::max(spread_of(own->second_edges), kSmallestDivisor);
      own->scale = {std::min(spread_of(own->first_edges) / second, kLargestCrossInput)};
    }
    own->operations.push_back(static_cast<uint8_t>(operation));
  }
  return all;
}

bool has_cuts_of(const Binning& binning, const CrossFeatures& transform) {
  const auto has = [&](FeatureId feature, const std::vector<double>& edges) {
    const ColumnId id = column_of(binning, feature);
    return id != kNone && std::ranges::includes(binning.columns[id].cuts, inner_edges(edges));
  };
  return has(transform.inputs.first, transform.first_edges) &&
         has(transform.inputs.second, transform.second_edges);
}

// The cuts are quantiles over random pairs of bins. Half of the pairs are of about equal rank, as
// those of correlated columns are, whose differences and ratios lie close together.
std::vector<std::vector<double>> cuts_of_outputs(const CrossFeatures& transform, size_t crosses) {
  const size_t bins = std::clamp(kBinsInAll / crosses, kMinBins, kByteBins - 1);
  const auto [first, second, scale, operations] = transform.evaluator(HostAddress{});
  const RandomKey key = random_key(0, Purpose::kCutSample);
  std::vector<std::vector<double>> values(transform.width()), cuts;
  for (uint32_t draw = 0; draw < bins * kDrawsPerBin; ++draw) {
    const uint64_t rank = key.draw(2 * draw), other = key.draw(2 * draw + 1);
    const uint64_t second_rank = draw % 2 ? other : (7 * rank + other) / 8;
    const CrossFeatures::Outputs outputs{first.middle(uint32_t(rank * first.count >> 32)),
                                         second.middle(uint32_t(second_rank * second.count >> 32)),
                                         scale, operations};
    for (uint32_t k = 0; k < transform.width(); ++k) {
      if (!std::isnan(outputs[k])) values[k].push_back(outputs[k] + 0.0);
    }
  }
  for (std::vector<double>& own : values) {
    radix_sort(own, [](double value) { return order_key(value); });
    std::vector<ValueCount> distinct;
    for (const double value : own) {
      if (distinct.empty() || distinct.back().value != value) distinct.push_back({value});
      ++distinct.back().count;
    }
    cuts.push_back(choose_cuts(distinct, bins, 1, Spacing::kEqualCounts));
  }
  return cuts;
}

}  // namespace sapwood
