#include "grow/column_sweep.hpp"

#include <algorithm>
#include <tuple>

namespace sapwood {
namespace {

Sums sums_of(Side side) {
  return {nearest_integer(side.g), nearest_integer(side.h), nearest_integer(side.rows)};
}

}  // namespace

ColumnSweep::ColumnSweep(const Context& context)
    : prefetches_(context.shortcuts().prefetch), search_(context) {}

void ColumnSweep::start(std::span<const SweptRow> rows, std::span<const SweptNode> nodes) {
  rows_ = rows, nodes_ = nodes;
  best_.assign(nodes.size(), {});
  running_.resize(nodes.size());
  extras_.assign(nodes.size(), {});
  active_.clear();
}

// In sorted order the rows are accessed at random, so they are prefetched.
template <class Visit>
void ColumnSweep::for_each_row(std::span<const Entry> entries, const Visit& visit) const {
  constexpr size_t kAhead = 32;
  const SweptRow* rows = rows_.data();
  const size_t fetched = prefetches_ && entries.size() > kAhead ? entries.size() - kAhead : 0;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (i < fetched) __builtin_prefetch(rows + entries[i + kAhead].position);
    const SweptRow row = rows[entries[i].position];
    visit(row.node(), entries[i].rank, row.sums());
  }
}

// Calls visit(node, rank, sums) for the values that are not missing, in order. A node's zeros in a
// sparse column come as one call.
template <class Visit>
void ColumnSweep::in_order(const SortedTable::Column& column, const Visit& visit) const {
  const Rank implied = column.ranked.implied;
  const auto above = std::ranges::lower_bound(column.known, implied, {}, &Entry::rank);
  for_each_row({column.known.begin(), above}, visit);
  if (implied == kNone) return;
  for (const uint32_t node : active_) {
    if (extras_[node].implied.rows > 0) visit(node, implied, extras_[node].implied);
  }
  for_each_row({above, column.known.end()}, visit);
}

// In a sparse column only the nodes that have a stored row are active, so the rest cost nothing.
void ColumnSweep::find_active_nodes(const SortedTable::Column& column) {
  for (const uint32_t node : active_) extras_[node] = {};
  active_.clear();
  const auto activate = [&](size_t node) -> NodeExtras& {
    if (!std::exchange(extras_[node].is_active, true)) {
      active_.push_back(static_cast<uint32_t>(node));
      extras_[node].implied = nodes_[node].total;
    }
    return extras_[node];
  };
  const auto take = [&](size_t node, Rank rank, Sums sums) {
    NodeExtras& own = activate(node);
    own.implied = own.implied - sums;
    if (rank == column.ranked.missing) own.missing = own.missing + sums;
  };
  for_each_row(column.missing, take);
  if (column.ranked.implied != kNone) return for_each_row(column.known, take);
  for (size_t node = 0; node < nodes_.size(); ++node) activate(node);
}

void ColumnSweep::propose(const SortedTable::Column& column, size_t gaps,
                          std::vector<std::vector<Rank>>& by_node) {
  find_active_nodes(column);
  sketches_.resize(nodes_.size(), QuantileSketch(gaps));
  by_node.resize(nodes_.size());
  in_order(column, [&](size_t node, Rank rank, Sums sums) {
    if (node != 0) sketches_[node].add(rank, sums.h);
  });
  for (const uint32_t node : active_) {
    by_node[node].clear();
    const QuantileSummary summary = sketches_[node].finish();
    for (const auto& point : summary.points()) by_node[node].push_back(point.value);
  }
}

// Tries the cut between the node's last value and `next` or, if that is kNone, between present and
// missing values. Ties are broken as in the histogram method.
void ColumnSweep::try_cut(ColumnId id, const RankedColumn& column, size_t node, Rank next) {
  Running& own = running_[node];
  if (own.left.rows == 0 || own.to_beat == kInfinity) return;
  SplitRules rules = nodes_[node].constraints->rules_for(id);
  if (next == kNone) rules.sign = 0;
  const Sums missing = extras_[node].missing, up_to = sums_of(own.left) + missing;
  Split& best = best_[node];
  for (const bool left : {false, true}) {
    if (left && (missing.rows == 0 || next == kNone)) return;
    const double score = cut_score(left ? side_of(up_to) : own.left, own.total, rules);
    if (!(score > min_split_score(own.total, rules)) ||
        std::tuple(-score, id, left) >= std::tuple(-best.score, best.column, best.missing_left)) {
      continue;
    }
    const Cut cut{score, next == kNone ? kEveryBin : BinId{1}, left};
    best = {assess(cut, nodes_[node].total, missing, up_to, rules), id};
    best.threshold = next == kNone ? kInfinity : column.threshold(own.last, next);
    own.to_beat = score;
  }
}

// With `kPlain` there are no bounds and no missing values, so one cheap test rules out most cuts.
template <bool kProposed, bool kPlain>
void ColumnSweep::sweep(ColumnId id, const SortedTable::Column& column) {
  Running* const running = running_.data();
  const double l2 = nodes_[1].constraints->rules.l2;
  const bool bounded = nodes_[1].constraints->rules.bounded;
  in_order(column, [&](size_t node, Rank rank, Sums sums) __attribute__((always_inline)) {
    Running& own = running[node];
    const Side left = own.left;
    const bool passes = rank > own.gate;
    if (!kProposed || passes) {
      bool may_win = may_reach(left, own.total - left, l2, own.to_beat);
      if constexpr (!kPlain) {
        const Side right = own.total - left - side_of(extras_[node].missing);
        may_win |= bounded | may_reach(own.total - right, right, l2, own.to_beat);
      }
      if (passes & may_win) [[unlikely]]
        try_cut(id, column.ranked, node, rank);
      if constexpr (kProposed) {
        NodeExtras& more = extras_[node];
        while (more.candidate != more.end && *more.candidate < rank) ++more.candidate;
        own.gate = more.candidate != more.end ? *more.candidate : kNone;
      } else {
        own.gate = rank;
      }
    }
    own.left = {left.g + double(sums.g), left.h + double(sums.h), left.rows + double(sums.rows)};
    own.last = rank;
  });
}

void ColumnSweep::search_numbers(ColumnId id, const SortedTable::Column& column,
                                 std::span<const std::vector<Rank>> candidates) {
  find_active_nodes(column);
  for (const uint32_t node : active_) {
    const auto [constraints, total] = nodes_[node];
    const Side whole = constraints ? side_of(total) : Side{0, 0x1p60, 0};  // larger than any sum
    Running& own = running_[node] = {{0, 0, 0}, whole, kInfinity, 0, 0};
    if (!constraints || !constraints->allows(id)) continue;
    own.to_beat = std::max(best_[node].score, min_split_score(own.total, constraints->rules));
    if (candidates.empty()) continue;
    const std::vector<Rank>& list = candidates[candidates.size() == 1 ? 0 : node];
    extras_[node].candidate = list.data(), extras_[node].end = list.data() + list.size();
    own.gate = list.empty() ? kNone : list[0];
  }
  if (column.missing.empty() && !nodes_[1].constraints->rules.bounded) {
    return candidates.empty() ? sweep<false, true>(id, column) : sweep<true, true>(id, column);
  }
  candidates.empty() ? sweep<false, false>(id, column) : sweep<true, false>(id, column);
  for (const uint32_t node : active_) {
    if (extras_[node].missing.rows > 0) try_cut(id, column.ranked, node, kNone);
  }
}

void ColumnSweep::search_levels(ColumnId id, const SortedTable::Column& column,
                                const BinnedColumn& binned) {
  levels_.resize(nodes_.size());
  const auto add = [&](size_t node, Rank rank, Sums sums) {
    const BinId bin = rank == column.ranked.missing ? kMissingBin : binned.bin_of_level[rank];
    auto& own = levels_[node];
    if (own.empty() || own.back().first != bin) return own.push_back({bin, sums});
    own.back().second = own.back().second + sums;
  };
  for_each_row(column.known, add);
  for_each_row(column.missing, add);
  const size_t bins = round_up(binned.bins(), Histogram::kBinMultiple);
  histogram_.assign(3 * bins, 0);
  const Histogram histogram{histogram_.data(), bins};
  for (size_t node = 0; node < nodes_.size(); levels_[node++].clear()) {
    const NodeConstraints* constraints = nodes_[node].constraints;
    if (!constraints || !constraints->allows(id)) continue;
    for (const auto& [bin, sums] : levels_[node]) histogram.add(bin, sums);
    search_.improve(best_[node], id, true, histogram, constraints->rules_for(id));
    for (const auto& [bin, sums] : levels_[node]) histogram.set(bin, {});
  }
}

}  // namespace sapwood
