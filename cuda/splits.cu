// Split search kernels. Each block is one warp, which scans one column of one node, or chooses
// among a node's columns.
#include <algorithm>

#include "scan.cuh"
#include "splits.cuh"

namespace sapwood::cuda {
namespace {

// The result's score is 0 if there is no cut.
__device__ AssessedCut best_cut(Histogram histogram, const SplitRules& rules, Discount discount) {
  const PrefixSums sums(histogram);
  const Sums missing = sums.missing;
  const Side total = side_of(sums.total);
  const auto score_of = [&](Sums left) { return cut_score(side_of(left), total, rules); };
  const auto merit_of = [&](Sums left) {
    const double score = score_of(left);
    return rules.split_noise ? cut_merit(score, left.rows, total, rules) : score;
  };
  ScoredIndex best;
  sums.for_each([&](uint32_t bin, Sums up_to) {
    best = best.best_with({merit_of(up_to - missing), order_of(bin, false)});
    if (missing.rows > 0) best = best.best_with({merit_of(up_to), order_of(bin, true)});
  });
  best = warp_argmax(best);
  if (best.score == 0) return {};

  Cut cut = cut_at(best.order);
  Sums up_to;
  sums.for_each([&](uint32_t bin, Sums own) {
    if (bin == cut.last_left) up_to = own;
  });
  up_to = warp_sum(up_to);
  cut.score = discount.applied_to(score_of(cut.missing_left ? up_to : up_to - missing),
                                  node_score(total, rules));
  if (!(cut.score > min_split_score(total, rules))) return {};
  return assess(cut, sums.total, missing, up_to, rules);
}

__device__ AssessedCut best_subset(Histogram levels, const SplitRules& rules) {
  const Histogram ranked = cleared_ranks(kMaxScanBins);
  const LevelRanks ranks(levels);
  if (lane() == 0) atomic_add(ranked, kMissingBin, levels.at(kMissingBin));
  ranks.for_each([&](uint32_t, Sums sums, uint32_t rank) { atomic_add(ranked, rank, sums); });
  __syncthreads();
  return best_cut(ranked, rules, ranks.discount(rules));
}

// Asking for only one resident block stops the compiler from spilling to save a register.
__global__ void __launch_bounds__(kWarp, 1)
    scan_columns(const ScannedNode* nodes, const HistogramColumn* columns, uint32_t column_count,
                 SplitRules common, const std::int8_t* signs, FoundCut* by_column) {
  const HistogramColumn column = columns[blockIdx.x % column_count];
  const ScannedNode node = nodes[blockIdx.x / column_count];
  const Histogram histogram = column.in(node.slot);
  const SplitRules rules = node.own_rules(common, column.id, signs ? signs[blockIdx.x] : 0);
  const AssessedCut cut = rules.sign == kNotAllowed ? AssessedCut{}
                          : column.categorical      ? best_subset(histogram, rules)
                                                    : best_cut(histogram, rules, {});
  if (lane() == 0) by_column[blockIdx.x] = {cut, cut.score > 0 ? column.id : kNone};
}

__global__ void __launch_bounds__(kWarp)
    choose_columns(const ScannedNode* nodes, const HistogramColumn* columns, uint32_t column_count,
                   const FoundCut* by_column, FoundCut* best, uint32_t* subsets,
                   uint32_t subset_words) {
  const FoundCut* own = by_column + size_t{blockIdx.x} * column_count;
  ScoredIndex first;
  for (uint32_t i = lane(); i < column_count; i += kWarp)
    first = first.best_with({own[i].cut.score, i});
  const uint32_t index = warp_argmax(first).order;
  const FoundCut& chosen = own[index];
  if (lane() == 0) best[blockIdx.x] = chosen;
  if (chosen.column == kNone || !columns[index].categorical) return;

  uint32_t* sides = subsets + size_t{blockIdx.x} * 2 * subset_words;
  LevelRanks(columns[index].in(nodes[blockIdx.x].slot))
      .for_each([&](uint32_t bin, Sums, uint32_t rank) {
        add_to_side(sides, subset_words, bin, rank <= chosen.cut.last_left);
      });
}

}  // namespace

void append_signs(const NodeConstraints& constraints, std::span<const ColumnId> columns,
                  std::vector<std::int8_t>& signs) {
  for (const ColumnId id : columns) {
    const int sign = constraints.signs ? constraints.signs[id] : 0;
    signs.push_back(constraints.allows(id) ? static_cast<std::int8_t>(sign) : kNotAllowed);
  }
}

uint32_t subset_words_for(const Binning& binning) {
  size_t bins = 0;
  for (const BinnedColumn& column : binning.columns) {
    if (column.categorical) bins = std::max(bins, column.bins());
  }
  return static_cast<uint32_t>(ceil_div(bins, 32));
}

Split FoundCut::split(const Binning& binning, std::span<const uint32_t> sides) const {
  Split made{cut, column};
  if (!made.found() || !binning.columns[column].categorical) return made;
  const size_t words = ceil_div(binning.columns[column].bins(), 32);
  made.left_bins = BitSet(sides.first(words));
  made.right_bins = BitSet(sides.subspan(sides.size() / 2, words));
  return made;
}

std::vector<BestSplits> SplitFinder::find(std::span<const NodeSearch> searches,
                                          const Histograms& histograms) {
  std::vector<BestSplits> found(searches.size());
  const auto column_count = static_cast<uint32_t>(histograms.columns().size());
  if (column_count == 0) return found;
  std::vector<ScannedNode> nodes;
  std::vector<const NodeConstraints*> by_node;
  std::vector<Split*> splits;
  const auto want = [&](SlotId slot, const NodeConstraints* constraints, Split& split) {
    if (!constraints) return;
    nodes.emplace_back(histograms.slot(slot), *constraints);
    by_node.push_back(constraints);
    splits.push_back(&split);
  };
  for (size_t i = 0; i < searches.size(); ++i) {
    want(searches[i].slot, searches[i].constraints, found[i].own);
    want(searches[i].sibling_slot, searches[i].sibling_constraints, found[i].sibling);
  }
  std::vector<std::int8_t> signs;
  if (by_node[0]->signs || !std::ranges::all_of(by_node, &NodeConstraints::has_all_columns)) {
    for (const NodeConstraints* constraints : by_node)
      append_signs(*constraints, histograms.column_ids(), signs);
  }

  const size_t count = nodes.size(), side_words = 2 * subset_words_;
  const size_t scratch = subset_words_ > 0 ? sizeof(RankScratch) : 0;
  const HistogramColumn* columns = histograms.columns().data();
  const ScannedNode* staged = stage(nodes);
  by_column_.resize(count * column_count);
  best_.resize(count);
  launch(scan_columns, {count * column_count, kWarp, scratch}, staged, columns, column_count,
         by_node[0]->rules, stage(signs), by_column_.data());
  launch(choose_columns, {count, kWarp, scratch}, staged, columns, column_count, by_column_.data(),
         best_.data(), subsets_.zeroed(count * side_words), subset_words_);

  const auto best = download(best_.data(), count);
  const auto subsets = download(subsets_.data(), subsets_.size());
  wait();
  for (size_t i = 0; i < count; ++i)
    *splits[i] = best[i].split(binning_, subsets.subspan(i * side_words, side_words));
  return found;
}

}  // namespace sapwood::cuda
