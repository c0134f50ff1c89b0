#include "classic/cart_histogram_splitter.hpp"

#include <tuple>

namespace sapwood::cart {
namespace {

// For each feature, whether the histogram splitter can search it.
std::vector<uint8_t> usable_columns(const Problem& problem, const Settings& settings) {
  const bool is_variance =
      settings.criterion == Criterion::kGini || settings.criterion == Criterion::kSquares;
  const bool applies = is_variance && problem.targets == 1 && settings.max_surrogates == 0;
  std::vector<uint8_t> usable;
  for (const RankedColumn& column : problem.table.columns) {
    const bool is_free = problem.extras.monotone.empty() || !problem.extras.monotone[usable.size()];
    usable.push_back(applies && is_free && column.is_coded() &&
                     column.missing < HistogramBuilder::kMaxRanks &&
                     (!column.categorical || (problem.outputs() <= 2 && !settings.random_splits)));
  }
  return usable;
}

size_t max_ranks(const RankedTable& table, std::span<const uint8_t> usable) {
  size_t ranks = 0;
  for (size_t feature = 0; feature < usable.size(); ++feature) {
    if (usable[feature]) ranks = std::max<size_t>(ranks, table.columns[feature].missing + 1);
  }
  return ranks;
}

}  // namespace

HistogramSplitter::HistogramSplitter(const Problem& problem, const Settings& settings,
                                     const Limits& limits)
    : problem_(problem),
      limits_(limits),
      random_(settings.random_splits),
      usable_(usable_columns(problem, settings)),
      gains_(max_ranks(problem.table, usable_) + 1),
      lefts_(gains_.size()),
      builder_(problem, gains_.size() - 1, limits.leaf_rows > 1 || limits.leaf_weight > 0) {}

void HistogramSplitter::search(const NodeTargets& node, FeatureId feature,
                               const Histogram& histogram, RandomKey key,
                               std::optional<Split>& split) {
  const RankedColumn& column = problem_.table.columns[feature];
  node_ = &node;
  histogram_ = histogram;
  split.reset();
  if (histogram.present.size() > 1) {
    split.emplace().feature = feature;
    column.categorical ? search_levels(column, *split) : search_numbers(column, key, *split);
  }
  histogram.clear();
}

void HistogramSplitter::search_numbers(const RankedColumn& column, RandomKey key, Split& split) {
  const bool has_missing = histogram_.present.back() == column.missing;
  std::span<const Rank> order = histogram_.present;
  const auto known = order.first(order.size() - has_missing);
  const bool draws = random_ && known.size() > 1;
  double drawn = 0;
  Rank pools[3];
  if (draws) {
    drawn = column.threshold(known.front(), known.back(), key.draw(0) * 0x1p-32);
    const auto is_below = [&](Rank rank) { return column.values[rank] <= drawn; };
    const auto above = std::ranges::partition_point(known, is_below);
    pool({known.begin(), above});
    pool({above, known.end()});
    pools[0] = known.front(), pools[1] = *above, pools[2] = column.missing;
    order = {pools, 2u + has_missing};
  }

  Cut cut = scan(order);
  split.threshold = drawn;
  if (has_missing) {
    split.missing_side = 1;
    order_.assign(1, column.missing);
    order_.insert(order_.end(), order.begin(), order.end() - 1);
    const Cut other = scan(order_);
    if (other.gain > cut.gain + node_->tolerance && other.first_right > 1) {
      cut = {other.gain, other.first_right - 1};
      split.missing_side = 0;
    }
  }
  if (!cut) return;
  split.gain = cut.gain;
  if (order[cut.first_right] == column.missing) {
    split.threshold = kInfinity;
  } else if (!draws) {
    split.low = order[cut.first_right - 1], split.high = order[cut.first_right];
  }
}

// Sorts the levels by mean target and scans the cuts. The side with the lower mean goes left.
// `gains_` doubles as scratch space by rank: first for the means, and then for the sides.
void HistogramSplitter::search_levels(const RankedColumn& column, Split& split) {
  for (const Rank rank : histogram_.present) {
    const Pair cell = *histogram_.cell(rank);
    gains_[rank] = problem_.classifies ? cell[0] / (cell[0] + cell[1]) : cell[1] / cell[0];
  }
  order_.assign(histogram_.present.begin(), histogram_.present.end());
  std::ranges::sort(order_, {}, [&](Rank rank) { return std::pair(gains_[rank], rank); });
  const Cut cut = scan(order_);
  if (!cut) return;
  const bool flips = problem_.classifies && cut.gain > node_->tolerance;
  for (size_t i = 0; i < order_.size(); ++i) gains_[order_[i]] = (i >= cut.first_right) != flips;

  split.gain = cut.gain;
  const bool has_missing = histogram_.present.back() == column.missing;
  if (has_missing) split.missing_side = static_cast<uint32_t>(gains_[column.missing]);
  const auto known = histogram_.present.first(histogram_.present.size() - has_missing);
  split.words.reserve(2 * known.size());
  split.words.assign(known.begin(), known.end());
  for (const Rank rank : known) split.words.push_back(static_cast<uint32_t>(gains_[rank]));
}

// Merges the cells of these ranks into that of the first.
void HistogramSplitter::pool(std::span<const Rank> ranks) {
  for (size_t pair = 0; pair < histogram_.pairs; ++pair) {
    Pair sum = {};
    for (const Rank rank : ranks) sum += histogram_.cell(rank)[pair];
    histogram_.cell(ranks[0])[pair] = sum;
  }
  if (!histogram_.rows) return;
  for (const Rank rank : ranks.subspan(1)) histogram_.rows[ranks[0]] += histogram_.rows[rank];
}

// advance(histogram, rank) moves a rank to the left side, and returns that side's weight and |d|^2.
template <class Advance>
Cut HistogramSplitter::scan(std::span<const Rank> order, const Advance& advance) {
  const double weight = node_->total.weight;
  const size_t cuts = order.size() - 1;
  const Histogram histogram = histogram_;
  double *const gains = gains_.data(), *const lefts = lefts_.data();
#pragma GCC unroll 2
  for (size_t i = 0; i < cuts; ++i) std::tie(lefts[i], gains[i]) = advance(histogram, order[i]);
  for (size_t i = 0, rows = 0; histogram.rows && i < cuts; ++i) {
    rows += histogram.rows[order[i]];
    const bool fits = std::min(rows, node_->cases.size() - rows) >= limits_.leaf_rows &&
                      std::min(lefts[i], weight - lefts[i]) >= limits_.leaf_weight;
    if (!fits) gains[i] = -kInfinity;
  }
  lefts[cuts] = weight / 2, gains[cuts] = -kInfinity;
  Pair tops = {-kInfinity, -kInfinity};
  for (size_t i = 0; i < cuts; i += 2) {
    const Pair left{lefts[i], lefts[i + 1]};
    const Pair own = Pair{gains[i], gains[i + 1]} / (left * (weight - left)) * weight;
    gains[i] = own[0], gains[i + 1] = own[1];
    tops = tops > own ? tops : own;
  }
  const double best = larger(tops[0], tops[1]);
  if (best == -kInfinity) return {};
  size_t first = 0;
  while (gains[first] < best - node_->tolerance) ++first;
  return {gains[first], first + 1};
}

// The lowest cut wins a tie.
Cut HistogramSplitter::scan(std::span<const Rank> order) {
  const std::vector<double>& sums = node_->total.sums;
  const double scale = 1 / node_->total.weight;
  double left = 0, gap = 0;
  if (!problem_.classifies) {
    return scan(order, [&, mean = sums[0] * scale](const Histogram& histogram, size_t rank) {
      const Pair cell = histogram.cells[rank];
      gap += cell[1] - cell[0] * mean;
      return std::pair(left += cell[0], gap * gap);
    });
  }
  if (histogram_.pairs == 1) {
    return scan(order, [&, first = sums[0] * scale, second = sums[1] * scale](
                           const Histogram& histogram, size_t rank) {
      const Pair cell = histogram.cells[rank];
      gap += cell[1] * first - cell[0] * second;
      return std::pair(left += cell[0] + cell[1], 2 * gap * gap);
    });
  }
  Pair shares[HistogramBuilder::kMaxClasses / 2], gaps[HistogramBuilder::kMaxClasses / 2];
  const size_t pairs = histogram_.pairs;
  for (size_t k = 0; k < pairs; ++k) {
    shares[k] = pair_of(sums, k) * scale;
    gaps[k] = Pair{};
  }
  return scan(order, [&](const Histogram& histogram, size_t rank) {
    const Pair* cell = histogram.cell(rank);
    Pair weights = {}, squares = {};
    for (size_t k = 0; k < pairs; ++k) weights += cell[k];
    const double weight = weights[0] + weights[1];
    for (size_t k = 0; k < pairs; ++k) {
      gaps[k] += cell[k] - shares[k] * weight;
      squares += gaps[k] * gaps[k];
    }
    return std::pair(left += weight, squares[0] + squares[1]);
  });
}

}  // namespace sapwood::cart
