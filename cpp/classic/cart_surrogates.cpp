#include "classic/cart_surrogates.hpp"

namespace sapwood::cart {

SurrogateSearch::SurrogateSearch(const NodeTargets& node, std::span<const uint32_t> sides)
    : node_(node), sides_(sides) {
  const size_t stride = node.y.size() / sides.size();
  double sums[2] = {0, 0};
  for (size_t place = 0; place < sides.size(); ++place) {
    if (sides[place] == kNone) continue;
    weight_[sides[place]] += node.cases[place].weight;
    sums[sides[place]] += node.cases[place].weight * node.y[place * stride];
  }
  higher_side_ = sums[0] / weight_[0] < sums[1] / weight_[1];
}

uint32_t SurrogateSearch::majority() const {
  return weight_[0] == weight_[1] ? kNone : weight_[1] > weight_[0];
}

void SurrogateSearch::add(Tally& tally, Entries entries) const {
  for (const Entry entry : entries) {
    if (sides_[entry.place] == kNone) continue;
    tally.weight[sides_[entry.place]] += node_.cases[entry.place].weight;
    ++tally.rows;
  }
}

std::optional<DraftRule> SurrogateSearch::search(const SortedColumn& sorted,
                                                 std::vector<Entry>& room) const {
  const Entries known = known_of(sorted.in_full(room), sorted.column);
  Tally all;
  add(all, known);
  DraftRule rule{sorted.feature};
  const double agreeing = sorted.column.categorical
                              ? search_levels(known, all, rule)
                              : search_numbers(sorted.column, known, all, rule);
  const auto [lighter, heavier] = std::minmax(weight_[0], weight_[1]);
  rule.agreement = agreeing / (lighter + heavier);
  rule.adjusted_agreement = (agreeing - heavier) / lighter;
  if (rule.adjusted_agreement > 1e-10) return rule;
  return std::nullopt;
}

double SurrogateSearch::search_numbers(const RankedColumn& column, Entries known, const Tally& all,
                                       DraftRule& rule) const {
  constexpr size_t kLeastRows = 2;
  double best = 0;
  size_t first_above = 0;
  Tally below;
  for (size_t i = 1; i < known.size(); ++i) {
    add(below, known.subspan(i - 1, 1));
    if (known[i - 1].rank == known[i].rank) continue;
    if (below.rows < kLeastRows || all.rows - below.rows < kLeastRows) continue;
    for (const size_t low_side : {0u, 1u}) {
      const double agreeing =
          below.weight[low_side] + all.weight[!low_side] - below.weight[!low_side];
      if (agreeing <= best * (1 + kTie)) continue;
      best = agreeing;
      first_above = i;
      rule.kind = low_side == 0 ? RuleKind::kThresholds : RuleKind::kReversedThresholds;
    }
  }
  if (first_above == 0) return 0;
  rule.thresholds = {rpart_threshold(column.value(known[first_above - 1].rank),
                                     column.value(known[first_above].rank))};
  return best;
}

double SurrogateSearch::search_levels(Entries known, const Tally& all, DraftRule& rule) const {
  const auto heavier = [](const Tally& tally, uint32_t on_tie) -> uint32_t {
    return tally.weight[0] == tally.weight[1] ? on_tie : tally.weight[1] > tally.weight[0];
  };
  double agreeing = 0;
  std::vector<std::pair<LevelId, uint32_t>> sides;
  for_each_group(known, [&](Entries group) {
    Tally level;
    add(level, group);
    if (level.rows == 0) return;
    sides.emplace_back(group[0].rank, heavier(level, heavier(all, higher_side_)));
    agreeing += level.weight[sides.back().second];
  });
  rule = listed_rule(rule.feature, std::move(sides));
  return agreeing;
}

}  // namespace sapwood::cart
