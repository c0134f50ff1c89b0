#include "classic/cart_partitioner.hpp"

#include "base/read_ahead.hpp"
#include "model/tree.hpp"

namespace sapwood::cart {

// Computes the destinations of a run of cases before moving any, so that no load waits on a store.
template <class SideOf>
ChildSizes Partitioner::by_rank(std::span<Case> cases, const RankedTable& table, FeatureId feature,
                                const SideOf& side_of) {
  const auto count = static_cast<uint32_t>(cases.size());
  if (spare_.size() < count) spare_.resize(count);
  Case* const spare = spare_.data();
  // Left cases fill `spare` from the front, and right cases from the back.
  uint32_t right = 0;
  table.with_codes(feature, count, [&](auto codes) {
    constexpr uint32_t kRun = 256;
    for (uint32_t begin = 0; begin < count; begin += kRun) {
      const uint32_t end = std::min(count, begin + kRun);
      uint32_t to[kRun];
      for (uint32_t i = begin; i < end; ++i) {
        const uint32_t side = side_of(Rank{codes[cases[i].row]});
        to[i - begin] = i - right + ((count - 1 - i) & -side);
        right += side;
      }
      for_each_read_ahead(to, end - begin, [spare, own = &cases[begin]](size_t i, size_t position) {
        spare[position] = own[i];
      });
    }
  });
  ChildSizes sizes{{count - right, right}};
  double left_weight = 0, right_weight = 0;
  for (uint32_t i = 0; i < count - right; ++i) left_weight += (cases[i] = spare[i]).weight;
  for (uint32_t i = 1; i <= right; ++i) {
    right_weight += (cases[count - right - 1 + i] = spare[count - i]).weight;
  }
  sizes.weights[0] = left_weight, sizes.weights[1] = right_weight;
  return sizes;
}

ChildSizes Partitioner::by_split(std::span<Case> cases, const RankedTable& table,
                                 const Split& split) {
  const RankedColumn& column = table.columns[split.feature];
  if (!column.categorical) {
    const Rank first = split.low != split.high ? split.high : column.ranks_up_to(split.threshold);
    const Rank count = column.missing + (split.missing_side == 1) - first;
    return by_rank(cases, table, split.feature, [=](Rank rank) { return rank - first < count; });
  }
  if (is_marked_.size() <= column.missing) is_marked_.resize(column.missing + 1);
  const ListedLevels listed{split.words};
  // Unlisted levels go with missing values. Mark only the levels that go to the other side.
  const uint32_t rest = split.missing_side == 1;
  for (size_t i = 0; i < listed.levels().size(); ++i) {
    is_marked_[listed.levels()[i]] = listed.branches()[i] != rest;
  }
  const ChildSizes sizes =
      by_rank(cases, table, split.feature,
              [marks = is_marked_.data(), rest](Rank rank) { return marks[rank] ^ rest; });
  for (const LevelId level : listed.levels()) is_marked_[level] = 0;
  return sizes;
}

ChildSizes Partitioner::by_sides(std::span<Case> cases, uint32_t rest,
                                 std::vector<uint32_t>& sides) {
  uint32_t left = 0, right = 0;
  for (uint32_t& side : sides) {
    side = std::min(side == kNone ? rest : side, 2u);
    left += side == 0;
    right += side == 1;
  }
  if (spare_.size() < cases.size()) spare_.resize(cases.size());
  std::ranges::copy(cases, spare_.begin());
  uint32_t next[] = {0, left, left + right};
  for (size_t position = 0; position < cases.size(); ++position) {
    sides[position] = next[sides[position]]++;
    cases[sides[position]] = spare_[position];
  }
  return {{left, right}, {weight_of(cases.first(left)), weight_of(cases.subspan(left, right))}};
}

}  // namespace sapwood::cart
