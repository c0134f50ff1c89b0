#include "classic/cart_surrogates.hpp"

namespace sapwood::cart {

SurrogateSearch::SurrogateSearch(const NodeTargets& node, std::span<const uint32_t> sides)
    : node_(node), sides_(sides) {
  const size_t stride = node.y.size() / sides.size();
  double sums[2] = {0, 0};
  for (size_t position = 0; position < sides.size(); ++position) {
    if (sides[position] == kNone) continue;
    weight_[sides[position]] += node.cases[position].weight;
    sums[sides[position]] += node.cases[position].weight * node.y[position * stride];
  }
  higher_side_ = sums[0] / weight_[0] < sums[1] / weight_[1];
}

uint32_t SurrogateSearch::majority() const {
  return weight_[0] == weight_[1] ? kNone : weight_[1] > weight_[0];
}

void SurrogateSearch::add(SideWeights& sums, Entries entries) const {
  for (const Entry entry : entries) {
    if (sides_[entry.position] == kNone) continue;
    sums.weight[sides_[entry.position]] += node_.cases[entry.position].weight;
    ++sums.rows;
  }
}

std::optional<SplitRule> SurrogateSearch::search(const SortedColumn& sorted,
                                                 std::vector<Entry>& buffer) const {
  const Entries known = known_of(sorted.in_full(buffer), sorted.column);
  SideWeights all;
  add(all, known);
  SplitRule rule{sorted.feature};
  const double agreeing = sorted.column.categorical
                              ? search_levels(known, all, rule)
                              : search_numbers(sorted.column, known, all, rule);
  const auto [lighter, heavier] = std::minmax(weight_[0], weight_[1]);
  rule.agreement = agreeing / (lighter + heavier);
  rule.adjusted_agreement = (agreeing - heavier) / lighter;
  if (rule.adjusted_agreement > 1e-10) return rule;
  return std::nullopt;
}

double SurrogateSearch::search_numbers(const RankedColumn& column, Entries known,
                                       const SideWeights& all, SplitRule& rule) const {
  constexpr size_t kMinSideRows = 2;
  double best = 0;
  size_t first_above = 0;
  SideWeights below;
  for (size_t i = 1; i < known.size(); ++i) {
    add(below, known.subspan(i - 1, 1));
    if (known[i - 1].rank == known[i].rank) continue;
    if (below.rows < kMinSideRows || all.rows - below.rows < kMinSideRows) continue;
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

double SurrogateSearch::search_levels(Entries known, const SideWeights& all,
                                      SplitRule& rule) const {
  const auto heavier = [](const SideWeights& sums, uint32_t on_tie) -> uint32_t {
    return sums.weight[0] == sums.weight[1] ? on_tie : sums.weight[1] > sums.weight[0];
  };
  double agreeing = 0;
  std::vector<std::pair<LevelId, uint32_t>> sides;
  for_each_group(known, [&](Entries group) {
    SideWeights level;
    add(level, group);
    if (level.rows == 0) return;
    sides.emplace_back(group[0].rank, heavier(level, heavier(all, higher_side_)));
    agreeing += level.weight[sides.back().second];
  });
  rule = listed_rule(rule.feature, std::move(sides));
  return agreeing;
}

}  // namespace sapwood::cart
