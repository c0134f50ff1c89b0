// Split search kernels. Each block is one warp, which scans one column of one node, or chooses
// among a node's columns.
#include <algorithm>

#include "kernels/levels.hpp"
#include "splits.cuh"

namespace sapwood::cuda {
namespace {

using Candidate = SplitFinder::Candidate;

using Node = SplitFinder::Node;

constexpr std::int8_t kNotAllowed = 2;  // in place of a column's sign

struct Scratch {
  int64_t ranked[3 * kMaxScanBins];
  double few_ratios[kFewLevels];
  uint32_t few_bins[kFewLevels];
  uint32_t few_count;
};

// The highest score wins, and then the lowest order.
struct ScoredIndex {
  double score = 0;
  uint32_t order = kNone;
  uint32_t padding = 0;

  __device__ ScoredIndex best_with(const ScoredIndex& other) const {
    const bool loses = other.score > score || (other.score == score && other.order < order);
    return {loses ? other.score : score, loses ? other.order : order};
  }
};

__device__ ScoredIndex warp_argmax(ScoredIndex own) {
  return warp_reduce(own,
                     [](const ScoredIndex& a, const ScoredIndex& b) { return a.best_with(b); });
}

// Each lane takes a run of bins. The result's score is 0 if there is no cut.
__device__ AssessedCut best_cut(Totals totals, const SplitRules& rules, Discount discount) {
  const uint32_t length = (totals.bins + kWarp - 1) / kWarp;
  const uint32_t first = lane() * length, end = smaller(first + length, totals.bins);
  Sums own;
  for (uint32_t bin = first; bin < end; ++bin) own = own + totals.at(bin);
  const Sums through_own = warp_prefix_sum(own), total = from_lane(through_own, kWarp - 1);
  const Sums missing = totals.at(kMissingBin);

  const auto score_of = [&](Sums left) { return cut_score(side_of(left), side_of(total), rules); };
  const auto merit_of = [&](Sums left) {
    const double score = score_of(left);
    return rules.split_noise ? cut_merit(score, left.rows, side_of(total), rules) : score;
  };
  ScoredIndex best;
  Sums up_to = through_own - own;
  for (uint32_t bin = first; bin < end; ++bin) {
    up_to = up_to + totals.at(bin);
    best = best.best_with({merit_of(up_to - missing), bin});
    if (missing.rows > 0) best = best.best_with({merit_of(up_to), uint32_t{kMaxBins} + bin});
  }
  best = warp_argmax(best);
  if (best.score == 0) return {};

  Cut cut{0, static_cast<BinId>(best.order % kMaxBins), best.order >= kMaxBins};
  up_to = {};
  for (uint32_t bin = first; bin < smaller(end, cut.last_left + 1u); ++bin)
    up_to = up_to + totals.at(bin);
  up_to = warp_sum(up_to);
  cut.score = discount.applied_to(score_of(cut.missing_left ? up_to : up_to - missing),
                                  node_score(side_of(total), rules));
  if (!(cut.score > min_split_score(side_of(total), rules))) return {};
  return assess(cut, total, missing, up_to, rules);
}

// The ranks of the levels present in a node. Every lane of the warp must call the constructor.
class LevelRanks {
 public:
  __device__ explicit LevelRanks(Totals totals) : LevelRanks(totals, add_up(totals)) {}

  __device__ Discount discount(const SplitRules& rules) const { return order_.discount(rules); }

  // Calls visit(bin, sums, rank) for this lane's share of the levels.
  template <class Visit>
  __device__ void for_each(const Visit& visit) const {
    for_each_level(totals_, [&](uint32_t bin, Sums sums) {
      const double ratio = order_.ratio(sums);
      visit(bin, sums, few_ ? place_among_few(ratio, bin) : order_.bucket(ratio));
    });
  }

 private:
  __device__ LevelRanks(Totals totals, LevelTotals all)
      : totals_(totals), order_(all), few_(all.few()) {
    few_ ? list_ratios() : span_ratios();
  }

  template <class Visit>
  __device__ static void for_each_level(Totals totals, const Visit& visit) {
    for (uint32_t bin = 1 + lane(); bin < totals.bins; bin += kWarp) {
      if (const Sums sums = totals.at(bin); sums.rows > 0) visit(bin, sums);
    }
  }

  __device__ static LevelTotals add_up(Totals totals) {
    LevelTotals own;
    for_each_level(totals, [&](uint32_t, Sums sums) { own = own + LevelTotals::of(sums); });
    return warp_sum(own);
  }

  __device__ void list_ratios() {
    Scratch& scratch = *shared<Scratch>();
    if (lane() == 0) scratch.few_count = 0;
    __syncthreads();
    for_each_level(totals_, [&](uint32_t bin, Sums sums) {
      const uint32_t place = atomicAdd(&scratch.few_count, 1u);
      scratch.few_ratios[place] = order_.ratio(sums);
      scratch.few_bins[place] = bin;
    });
    __syncthreads();
  }

  __device__ void span_ratios() {
    double low = kInfinity, high = -kInfinity;
    for_each_level(totals_, [&](uint32_t, Sums sums) {
      low = smaller(low, order_.ratio(sums));
      high = larger(high, order_.ratio(sums));
    });
    low = warp_reduce(low, [](double a, double b) { return smaller(a, b); });
    high = warp_reduce(high, [](double a, double b) { return larger(a, b); });
    order_.span(low, high);
  }

  __device__ static uint32_t place_among_few(double ratio, uint32_t bin) {
    const Scratch& scratch = *shared<Scratch>();
    uint32_t rank = 1;
    for (uint32_t i = 0; i < scratch.few_count; ++i) {
      const double other = scratch.few_ratios[i];
      rank += other < ratio || (other == ratio && scratch.few_bins[i] < bin);
    }
    return rank;
  }

  Totals totals_;
  LevelOrder order_;
  bool few_;
};

__device__ AssessedCut best_subset(Totals totals, const SplitRules& rules) {
  const Totals ranked{shared<Scratch>()->ranked, kMaxScanBins, 1, kMaxScanBins};
  for (uint32_t word = lane(); word < 3 * kMaxScanBins; word += kWarp) ranked.first[word] = 0;
  __syncthreads();
  const LevelRanks ranks(totals);
  if (lane() == 0) ranked.add(kMissingBin, totals.at(kMissingBin));
  ranks.for_each([&](uint32_t, Sums sums, uint32_t rank) { ranked.add(rank, sums); });
  __syncthreads();
  return best_cut(ranked, rules, ranks.discount(rules));
}

// Asking for only one resident block stops the compiler from spilling to save a register.
__global__ void __launch_bounds__(kWarp, 1)
    scan_columns(const Node* nodes, const HistogramColumn* columns, uint32_t column_count,
                 SplitRules rules, const std::int8_t* signs, Candidate* by_column) {
  const HistogramColumn column = columns[blockIdx.x % column_count];
  const Node node = nodes[blockIdx.x / column_count];
  const Totals totals = column.in(node.offset);
  rules.lower = node.bounds.lower, rules.upper = node.bounds.upper;
  rules.split_noise = node.split_noise.of(column.id);
  rules.sign = signs ? signs[blockIdx.x] : 0;
  const AssessedCut cut = rules.sign == kNotAllowed ? AssessedCut{}
                          : column.categorical      ? best_subset(totals, rules)
                                                    : best_cut(totals, rules, {});
  if (lane() == 0) by_column[blockIdx.x] = {cut, cut.score > 0 ? column.id : kNone};
}

__global__ void __launch_bounds__(kWarp)
    choose_columns(const Node* nodes, const HistogramColumn* columns, uint32_t column_count,
                   const Candidate* by_column, Candidate* best, uint32_t* subsets,
                   uint32_t subset_words) {
  const Candidate* own = by_column + size_t{blockIdx.x} * column_count;
  ScoredIndex first;
  for (uint32_t i = lane(); i < column_count; i += kWarp)
    first = first.best_with({own[i].cut.score, i});
  const uint32_t index = warp_argmax(first).order;
  const Candidate& chosen = own[index];
  if (lane() == 0) best[blockIdx.x] = chosen;
  if (chosen.column == kNone || !columns[index].categorical) return;

  uint32_t* left = subsets + size_t{blockIdx.x} * 2 * subset_words;
  LevelRanks(columns[index].in(nodes[blockIdx.x].offset))
      .for_each([&](uint32_t bin, Sums, uint32_t rank) {
        atomicOr(left + (rank <= chosen.cut.last_left ? 0 : subset_words) + bin / 32,
                 1u << bin % 32);
      });
}

}  // namespace

SplitFinder::SplitFinder(const Binning& binning) : binning_(binning) {
  for (const BinnedColumn& column : binning.columns) {
    if (!column.categorical) continue;
    subset_words_ = std::max(subset_words_, static_cast<uint32_t>(ceil_div(column.bins(), 32)));
  }
}

std::vector<BestSplits> SplitFinder::find(std::span<const NodeSearch> searches,
                                          const Histograms& histograms) {
  std::vector<BestSplits> found(searches.size());
  const auto column_count = static_cast<uint32_t>(histograms.columns().size());
  if (column_count == 0) return found;
  std::vector<Node> nodes;
  std::vector<const NodeConstraints*> by_node;
  std::vector<Split*> splits;
  const auto want = [&](SlotId slot, const NodeConstraints* constraints, Split& split) {
    if (!constraints) return;
    nodes.push_back({histograms.offset_of(slot),
                     {constraints->rules.lower, constraints->rules.upper},
                     constraints->rules.split_noise});
    by_node.push_back(constraints);
    splits.push_back(&split);
  };
  for (size_t i = 0; i < searches.size(); ++i) {
    want(searches[i].slot, searches[i].constraints, found[i].own);
    want(searches[i].sibling_slot, searches[i].sibling_constraints, found[i].sibling);
  }
  std::vector<std::int8_t> signs;
  if (by_node[0]->signs || !std::ranges::all_of(by_node, &NodeConstraints::has_all_columns)) {
    for (const NodeConstraints* constraints : by_node) {
      for (const ColumnId id : histograms.column_ids()) {
        signs.push_back(constraints->allows(id)
                            ? static_cast<std::int8_t>(constraints->rules_for(id).sign)
                            : kNotAllowed);
      }
    }
  }

  const size_t count = nodes.size(), scratch = subset_words_ > 0 ? sizeof(Scratch) : 0;
  const HistogramColumn* columns = histograms.columns().data();
  nodes_.assign(nodes);
  by_column_.resize(count * column_count);
  best_.resize(count);
  launch(scan_columns, {count * column_count, kWarp, scratch}, nodes_.data(), columns, column_count,
         by_node[0]->rules, signs.empty() ? nullptr : signs_.assign(signs), by_column_.data());
  launch(choose_columns, {count, kWarp, scratch}, nodes_.data(), columns, column_count,
         by_column_.data(), best_.data(), subsets_.zeroed(count * 2 * subset_words_),
         subset_words_);

  const std::vector<Candidate> best = best_.read();
  const std::vector<uint32_t> subsets = subsets_.read();
  for (size_t i = 0; i < count; ++i) {
    Split& split = *splits[i] = {best[i].cut, best[i].column};
    if (!split.found() || !binning_.columns[split.column].categorical) continue;
    const size_t words = ceil_div(binning_.columns[split.column].bins(), 32);
    split.left_bins = BitSet(std::span(subsets).subspan(2 * i * subset_words_, words));
    split.right_bins = BitSet(std::span(subsets).subspan((2 * i + 1) * subset_words_, words));
  }
  return found;
}

}  // namespace sapwood::cuda
