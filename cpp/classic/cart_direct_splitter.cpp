#include "classic/cart_direct_splitter.hpp"

#include "classic/cart_histogram.hpp"

namespace sapwood::cart {

static_assert(HistogramBuilder::kMaxClasses <= kMaxDirectClasses);

DirectNode DirectSplitter::describe(const NodeTargets& node) {
  const std::vector<double>& sums = node.total.sums;
  const size_t count = node.cases.size();
  const bool by_class = sums.size() > 2;
  const double scale = 1 / node.total.weight;
  for (size_t slot = 0; slot < sums.size(); ++slot) shares_[slot] = sums[slot] * scale;
  if (cases_.size() < count) cases_.resize(count);
  if (problem_.classifies) {
    const double gaps[] = {-shares_[1], shares_[0]};
    for (size_t i = 0; i < count; ++i) {
      const uint32_t slot = node.slot_of_output[node.cases[i].label];
      cases_[i] = {node.cases[i].weight, node.cases[i].weight * gaps[slot % 2], slot};
    }
  } else {
    const double mean = shares_[0];
    for (size_t i = 0; i < count; ++i)
      cases_[i] = {node.cases[i].weight, node.cases[i].weight * (node.y[i] - mean), 0};
  }
  return {.cases = cases_.data(),
          .count = count,
          .weight = node.total.weight,
          .tolerance = node.tolerance,
          .gap_scale = problem_.classifies ? 2.0 : 1.0,
          .shares = by_class ? shares_ : nullptr,
          .slots = sums.size(),
          .leaf_rows = std::max<size_t>(limits_.leaf_rows, 1),
          .leaf_weight = limits_.leaf_weight};
}

void DirectSplitter::search(const DirectNode& node, std::span<const Case> cases,
                            std::span<DirectSearch> searches) {
  const Extremes extremes = gather<kDirectColumns>(cases, searches);
  for (size_t k = 0; k < searches.size(); ++k)
    searches[k].is_done =
        extremes.greatest[k] != problem_.table.columns[searches[k].feature].missing;
  DirectCuts cuts{};
  double drawn[kDirectColumns];
  if (random_) draw_cuts(searches, extremes, cuts, drawn);
  (random_ ? kernels_.assess : kernels_.find_best)(node, ranks_.data(), searches.size(), cuts);

  for (size_t k = 0; k < searches.size(); ++k) {
    std::optional<Split>& result = *searches[k].split;
    result.reset();
    if (extremes.least[k] == extremes.greatest[k]) continue;
    Split& split = result.emplace();
    split.feature = searches[k].feature;
    split.gain = cuts.gains[k];
    if (random_ && !problem_.table.columns[split.feature].binned) {
      split.threshold = drawn[k];
    } else {
      split.low = cuts.low[k], split.high = random_ ? split.low + 1 : cuts.high[k];
    }
  }
}

// `Columns` is a template argument so that the loop over columns is unrolled.
template <size_t Columns>
DirectSplitter::Extremes DirectSplitter::gather(std::span<const Case> cases,
                                                std::span<const DirectSearch> searches) {
  if constexpr (Columns > 1) {
    if (searches.size() < Columns) return gather<Columns - 1>(cases, searches);
  }
  const uint8_t* codes[Columns];
  for (size_t k = 0; k < Columns; ++k)
    codes[k] = problem_.table.byte_codes(searches[k].feature, cases.size()).first;
  const size_t step = problem_.table.byte_codes(searches[0].feature, cases.size()).step;
  if (ranks_.size() < cases.size()) ranks_.resize(cases.size());
  RankWord* next = ranks_.data();

  using Bytes = uint8_t __attribute__((vector_size(kDirectColumns)));
  Bytes least = ~Bytes{}, greatest = {};
  for (const Case& each : cases) {
    RankWord word = 0;
    for (size_t k = 0; k < Columns; ++k) word |= RankWord{codes[k][each.row * step]} << 8 * k;
    const auto own = bits_as<Bytes>(*next++ = word);
    least = own < least ? own : least;
    greatest = own > greatest ? own : greatest;
  }
  return bits_as<Extremes>(std::array{least, greatest});
}

// As RankedColumn::threshold. The columns' binary searches take their steps in turn, with no
// branch, so that their loads overlap.
void DirectSplitter::draw_cuts(std::span<DirectSearch> searches, const Extremes& extremes,
                               DirectCuts& cuts, double* drawn) const {
  const double* points[kDirectColumns];
  size_t low[kDirectColumns], last[kDirectColumns], widest = 0;
  for (size_t k = 0; k < searches.size(); ++k) {
    const RankedColumn& column = problem_.table.columns[searches[k].feature];
    const double* own = points[k] = (column.binned ? column.centres : column.values).data();
    const bool is_known = searches[k].is_done;
    const size_t from = is_known ? extremes.least[k] : 0, to = is_known ? extremes.greatest[k] : 0;
    low[k] = from, last[k] = to, widest |= to - from;
    const double share = searches[k].key.draw(0) * 0x1p-32;
    drawn[k] = own[from] * (1 - share) + own[to] * share;
    searches[k].is_done &= (from == to) | ((own[from] <= drawn[k]) & (drawn[k] < own[to]));
  }
  for (size_t step = std::bit_floor(widest); step > 0; step /= 2) {
    for (size_t k = 0; k < searches.size(); ++k) {
      const size_t next = std::min(low[k] + step, last[k]);
      low[k] += (next - low[k]) & -size_t{points[k][next] <= drawn[k]};
    }
  }
  for (size_t k = 0; k < searches.size(); ++k) cuts.low[k] = static_cast<uint8_t>(low[k]);
}

}  // namespace sapwood::cart
