#include "grow/host_level_search.hpp"

namespace sapwood {

HostLevelSearch::HostLevelSearch(Context& context, const Binning& binning,
                                 HistogramSearch& histograms)
    : binning_(binning),
      histograms_(histograms),
      kernels_(context.kernels<ScanKernels>()),
      searches_(context.threads(), SplitSearch(context)),
      gains_(binning.columns.size()) {}

void HostLevelSearch::add_gains(const NodeConstraints& level, std::span<const LevelNode> nodes) {
  read(nodes, kNone, [&](size_t place, ColumnId id, Histogram histogram, size_t thread) {
    const NodeConstraints& node = *nodes[place].constraints;
    ColumnGains& gains = gains_[id];
    if (level.depth == 0 && binning_.columns[id].categorical)
      gains.ranking = searches_[thread].rank(histogram, node.rules);
    if (!level.allows(id)) return;
    histogram = cumulated(id, histogram, thread);
    const auto add = [&](std::vector<double>& sums, bool missing_left) {
      sums.resize(histogram.bins);
      kernels_.add_gains(histogram, node.rules_for(id), missing_left, sums.data());
    };
    gains.without_missing.resize(histogram.bins);
    if (histogram.rows()[kMissingBin] == 0) return add(gains.without_missing, false);
    add(gains.missing_right, false);
    add(gains.missing_left, true);
  });
}

ColumnId HostLevelSearch::choose(const NodeConstraints& level, std::span<const LevelNode> nodes) {
  chosen_ = {};
  for (ColumnId id = 0; id < gains_.size(); ++id) {
    ColumnGains& gains = gains_[id];
    const SplitNoise split_noise = level.rules.split_noise.of(id);
    const bool has_missing = !gains.missing_left.empty();
    Cut cut = best_cut(gains, split_noise);
    cut.score = level_column_merit(cut.score, gains.ranking.discount, split_noise);
    if (cut.score > chosen_.score) chosen_ = {{cut, 0, has_missing}, id};
    gains.without_missing.clear(), gains.missing_right.clear(), gains.missing_left.clear();
  }
  chosen_.level = static_cast<uint32_t>(level.depth);
  if (chosen_.found()) set_splits(nodes);
  return chosen_.column;
}

void HostLevelSearch::set_splits(std::span<const LevelNode> nodes) {
  read(nodes, chosen_.column, [&](size_t place, ColumnId id, Histogram histogram, size_t thread) {
    histogram = cumulated(id, histogram, thread);
    const AssessedCut cut =
        assess_at_node(chosen_, histogram.at(histogram.bins - 1), histogram.at(kMissingBin),
                       histogram.at(chosen_.last_left), nodes[place].constraints->rules_for(id));
    Split& split = *nodes[place].split = {};
    if (cut.score == 0) return;
    split = {cut, id};
    split.level = chosen_.level;
    if (binning_.columns[id].categorical) gains_[id].ranking.set_category_sides(split);
  });
}

void HostLevelSearch::read(std::span<const LevelNode> nodes, ColumnId only, HistogramVisit visit) {
  std::vector<SlotId> slots;
  for (const LevelNode& node : nodes) slots.push_back(node.slot);
  histograms_.read(slots, only, visit);
}

Histogram HostLevelSearch::cumulated(ColumnId id, Histogram histogram, size_t thread) {
  if (!binning_.columns[id].categorical) return histogram;
  return searches_[thread].cumulate_by_rank(histogram, gains_[id].ranking);
}

// The column's best cut. Its score is its gain without noise.
Cut HostLevelSearch::best_cut(ColumnGains& gains, SplitNoise split_noise) const {
  std::vector<double>& left = gains.missing_left;
  std::vector<double>& right = left.empty() ? gains.without_missing : gains.missing_right;
  for (size_t bin = 0; bin < left.size(); ++bin) {
    right[bin] += gains.without_missing[bin], left[bin] += gains.without_missing[bin];
  }
  Cut cut;
  kernels_.improve_by_gains(cut, right.data(), right.size(), false, split_noise);
  kernels_.improve_by_gains(cut, left.data(), left.size(), true, split_noise);
  if (cut.score > 0) cut.score = (cut.missing_left ? left : right)[cut.last_left];
  return cut;
}

}  // namespace sapwood
