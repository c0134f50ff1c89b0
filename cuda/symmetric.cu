// A level takes three kernels. The first finds each node's gain at each cut. The second adds those
// over the nodes, in order, and finds each column's best cut. The third chooses among the columns,
// and assesses the chosen cut at each node.
#include <algorithm>

#include "scan.cuh"
#include "symmetric.cuh"

namespace sapwood::cuda {

// What the kernels need of some of a level's nodes, and of the tree's columns.
struct DeviceLevelSearch::Level {
  const ScannedNode* nodes;
  uint32_t node_count;
  const HistogramColumn* used;
  uint32_t used_count;
  const std::int8_t* signs;
  SplitRules rules;
  Column* columns;
  uint8_t* ranks;

  __device__ uint8_t* ranks_of(const HistogramColumn& column) const {
    return ranks + column.first_word / 3;
  }
  __device__ SplitRules rules_at(const ScannedNode& node, uint32_t place) const {
    return node.own_rules(rules, used[place].id, signs[place]);
  }
};

namespace {

using Column = DeviceLevelSearch::Column;
using Level = DeviceLevelSearch::Level;

constexpr unsigned kSumThreads = 256;
constexpr size_t kMostGainBytes = 32 << 20;  // more nodes than this holds are taken in turns

// By node, then the side that missing values take, and then cut.
struct NodeGains {
  double* gains;
  size_t cuts;
  uint8_t* has_missing;  // by node and column

  __device__ double* of(uint32_t node, bool missing_left, const Column& column) const {
    return gains + (2 * node + missing_left) * cuts + column.first_cut;
  }
};

// The root's order of a categorical column's levels serves the whole tree.
__global__ void __launch_bounds__(kWarp, 1) rank_levels(Level level) {
  const HistogramColumn column = level.used[blockIdx.x];
  if (!column.categorical) return;
  uint8_t* ranks = level.ranks_of(column);
  for (uint32_t bin = lane(); bin < column.bins; bin += kWarp) ranks[bin] = 0;
  __syncthreads();
  const LevelRanks found(column.in(level.nodes[0].slot));
  found.for_each(
      [&](uint32_t bin, Sums, uint32_t rank) { ranks[bin] = static_cast<uint8_t>(rank); });
  if (lane() != 0) return;
  Column& own = level.columns[column.id];
  own.cuts = static_cast<uint32_t>(round_up(found.count() + 1, Histogram::kBinMultiple));
  own.discount = found.discount(level.rules);
}

__global__ void __launch_bounds__(kWarp, 1) find_gains(Level level, NodeGains out) {
  const uint32_t place = blockIdx.x % level.used_count, node = blockIdx.x / level.used_count;
  if (level.signs[place] == kNotAllowed) return;
  const HistogramColumn column = level.used[place];
  const Column& own = level.columns[column.id];
  Histogram histogram = column.in(level.nodes[node].slot);
  if (column.categorical) {
    const Histogram ranked = cleared_ranks(own.cuts);
    for (uint32_t bin = lane(); bin < column.bins; bin += kWarp)
      atomic_add(ranked, level.ranks_of(column)[bin], histogram.at(bin));
    __syncthreads();
    histogram = ranked;
  }
  const SplitRules rules = level.rules_at(level.nodes[node], place);
  const PrefixSums sums(histogram);
  const Side total = side_of(sums.total);
  const auto gain_of = [&](Sums left) {
    return cut_gain(cut_score(side_of(left), total, rules), total, rules);
  };
  double *right = out.of(node, false, own), *left = out.of(node, true, own);
  sums.for_each([&](uint32_t bin, Sums up_to) {
    right[bin] = gain_of(up_to - sums.missing);
    if (sums.missing.rows > 0) left[bin] = gain_of(up_to);
  });
  if (lane() == 0) out.has_missing[blockIdx.x] = sums.missing.rows > 0;
}

// A cut's gains over the nodes so far: of those without missing values, and of the others.
struct CutGains {
  double without_missing, missing_right, missing_left;

  __device__ double with_missing(bool left) const {
    return (left ? missing_left : missing_right) + without_missing;
  }
};

__global__ void __launch_bounds__(kSumThreads)
    sum_gains(Level level, NodeGains found, SplitNoise level_noise, bool adds, CutGains* all) {
  const uint32_t place = blockIdx.x;
  Column& column = level.columns[level.used[place].id];
  if (level.signs[place] == kNotAllowed) {
    if (threadIdx.x == 0) column.best = {};
    return;
  }
  const auto has_missing = [&](uint32_t node) {
    return __ldg(found.has_missing + node * level.used_count + place) != 0;
  };
  unsigned saw_missing = adds && column.best.saw_missing;
  for (uint32_t node = lane(); node < level.node_count; node += kWarp)
    saw_missing |= has_missing(node);
  saw_missing = __ballot_sync(kAllLanes, static_cast<int>(saw_missing));

  const SplitNoise noise = level_noise.of(level.used[place].id);
  CutGains* sums = all + column.first_cut;
  ScoredIndex best;
  for (uint32_t bin = threadIdx.x; bin < column.cuts; bin += kSumThreads) {
    CutGains sum = adds ? sums[bin] : CutGains{0, 0, 0};
#pragma unroll 8
    for (uint32_t node = 0; node < level.node_count; ++node) {
      const double right = __ldg(found.of(node, false, column) + bin);
      const bool splits_missing = saw_missing && has_missing(node);
      sum.without_missing += splits_missing ? 0 : right;
      sum.missing_right += splits_missing ? right : 0;
      sum.missing_left += splits_missing ? __ldg(found.of(node, true, column) + bin) : 0;
    }
    sums[bin] = sum;
    const auto consider = [&](bool left) {
      const double gain = sum.with_missing(left);
      best = best.best_with(
          {noise ? level_cut_merit(gain, bin, left, noise) : gain, order_of(bin, left)});
    };
    consider(false);
    if (saw_missing) consider(true);
  }

  ScoredIndex* by_warp = shared<ScoredIndex>();
  best = warp_argmax(best);
  if (lane() == 0) by_warp[threadIdx.x / kWarp] = best;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (uint32_t warp = 1; warp < kSumThreads / kWarp; ++warp) best = best.best_with(by_warp[warp]);
  Cut cut = cut_at(best.order);
  if (best.score > 0) {
    cut.score = level_column_merit(sums[cut.last_left].with_missing(cut.missing_left),
                                   column.discount, noise);
  }
  column.best = {cut, 0, saw_missing != 0};
}

// The last block gives the level's own cut, and for a categorical column its two subsets.
__global__ void __launch_bounds__(kWarp, 1)
    assess_nodes(Level level, FoundCut* out, uint32_t* subsets, uint32_t subset_words) {
  ScoredIndex first;
  for (uint32_t i = lane(); i < level.used_count; i += kWarp)
    first = first.best_with({level.columns[level.used[i].id].best.score, i});
  first = warp_argmax(first);
  if (first.score == 0) {
    if (lane() == 0) out[blockIdx.x] = {};
    return;
  }
  const HistogramColumn column = level.used[first.order];
  const AssessedCut chosen = level.columns[column.id].best;
  const auto rank_of = [&](uint32_t bin) -> uint32_t {
    return column.categorical ? level.ranks_of(column)[bin] : bin;
  };

  if (blockIdx.x == level.node_count) {
    if (lane() == 0) out[blockIdx.x] = {chosen, column.id};
    const uint32_t last_left = chosen.last_left == 0 ? kEveryBin : chosen.last_left;
    for (uint32_t bin = lane(); column.categorical && bin < column.bins; bin += kWarp) {
      if (rank_of(bin) > 0) add_to_side(subsets, subset_words, bin, rank_of(bin) <= last_left);
    }
    return;
  }
  const ScannedNode node = level.nodes[blockIdx.x];
  const Histogram histogram = column.in(node.slot);
  Sums total, up_to;
  for (uint32_t bin = lane(); bin < column.bins; bin += kWarp) {
    total = total + histogram.at(bin);
    if (rank_of(bin) <= chosen.last_left) up_to = up_to + histogram.at(bin);
  }
  const AssessedCut cut = assess_at_node(chosen, warp_sum(total), histogram.at(kMissingBin),
                                         warp_sum(up_to), level.rules_at(node, first.order));
  if (lane() == 0) out[blockIdx.x] = {cut, cut.score > 0 ? column.id : kNone};
}

}  // namespace

DeviceLevelSearch::DeviceLevelSearch(const Binning& binning, Histograms& histograms,
                                     RowPartitioner& partitioner)
    : binning_(binning),
      histograms_(histograms),
      partitioner_(partitioner),
      subset_words_(subset_words_for(binning)),
      ranks_(histograms.slot_words() / 3) {
  std::vector<Column> columns;
  for (const BinnedColumn& column : binning.columns) {
    const size_t cuts =
        column.categorical ? kMaxScanBins : round_up(column.bins(), Histogram::kBinMultiple);
    columns.push_back({static_cast<uint32_t>(cuts_), static_cast<uint32_t>(cuts)});
    cuts_ += cuts;
  }
  columns_.assign(columns);
  level_gains_.resize(3 * cuts_);
}

Level DeviceLevelSearch::describe(std::span<const LevelNode> nodes) const {
  std::vector<ScannedNode> scanned;
  for (const LevelNode& node : nodes)
    scanned.emplace_back(histograms_.slot(node.slot), *node.constraints);
  return {stage(scanned),
          static_cast<uint32_t>(nodes.size()),
          histograms_.columns().data(),
          static_cast<uint32_t>(signs_.size()),
          stage(signs_),
          rules_,
          columns_.data(),
          ranks_.data()};
}

void DeviceLevelSearch::add_gains(const NodeConstraints& level, std::span<const LevelNode> nodes) {
  const size_t used = histograms_.column_ids().size();
  if (nodes.empty() || used == 0) return;
  rules_ = nodes[0].constraints->rules;
  signs_.clear();
  append_signs(level, histograms_.column_ids(), signs_);

  const size_t most = std::max<size_t>(kMostGainBytes / (2 * cuts_ * sizeof(double)), 1);
  const size_t scratch = subset_words_ > 0 ? sizeof(RankScratch) : 0;
  for (size_t turn = 0; turn < ceil_div(nodes.size(), most); ++turn) {
    const auto some = nodes.subspan(turn * most, run(turn, most, nodes.size()).size());
    node_gains_.resize(some.size() * 2 * cuts_);
    has_missing_.resize(some.size() * used);
    const Level own = describe(some);
    const NodeGains gains{node_gains_.data(), cuts_, has_missing_.data()};
    if (level.depth == 0 && scratch > 0) launch(rank_levels, {used, kWarp, scratch}, own);
    launch(find_gains, {some.size() * used, kWarp, scratch}, own, gains);
    launch(sum_gains, {used, kSumThreads, kSumThreads / kWarp * sizeof(ScoredIndex)}, own, gains,
           level.rules.split_noise, std::exchange(has_gains_, true),
           reinterpret_cast<CutGains*>(level_gains_.data()));
  }
}

ColumnId DeviceLevelSearch::choose(const NodeConstraints& level, std::span<const LevelNode> nodes) {
  if (!std::exchange(has_gains_, false)) return kNone;
  depth_ = static_cast<uint32_t>(level.depth);
  set_splits(nodes);
  return chosen_;
}

void DeviceLevelSearch::set_splits(std::span<const LevelNode> nodes) {
  found_.resize(nodes.size() + 1);
  launch(assess_nodes, {found_.size(), kWarp}, describe(nodes), found_.data(),
         subsets_.zeroed(2 * subset_words_), subset_words_);
  const auto found = download(found_.data(), found_.size());
  const auto subsets = download(subsets_.data(), subsets_.size());
  wait();
  chosen_ = found.back().column;
  for (size_t i = 0; i < nodes.size(); ++i) {
    Split& split = *nodes[i].split = found[i].split(binning_, subsets);
    if (split.found()) split.level = depth_;
  }
}

}  // namespace sapwood::cuda
