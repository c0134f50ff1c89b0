#include "grow/sparse_group_search.hpp"

#include <algorithm>

namespace sapwood {

SparseGroupSearch::SparseGroupSearch(const Context& context, const Binning& binning)
    : binning_(binning),
      scan_(context.kernels<ScanKernels>()),
      histograms_(context.kernels<HistogramKernels>()) {}

void SparseGroupSearch::cumulate(const SparseGroup& group, bool is_bundle, Histogram sums) const {
  for (size_t group_bin = 1; is_bundle && group_bin < group.group_bins(); ++group_bin)
    sums.add(0, sums.at(group_bin));
  histograms_.cumulate_runs(sums, group.joins.data(), group.group_bins());
}

Histogram SparseGroupSearch::expand(const SparseColumn& column, Histogram sums) {
  const size_t bins = round_up(binning_.columns[column.id].bins(), Histogram::kBinMultiple);
  words_.resize(3 * bins);
  const Histogram own{words_.data(), bins};
  const Sums total = sums.at(0),
             missing = column.has_missing ? sums.at(column.first_group_bin) : Sums{};
  for (uint32_t bin = 0; bin < bins; ++bin) {
    own.set(bin, bin >= column.top           ? total
                 : bin >= column.default_bin ? total - sums.at(column.group_bin_of(bin + 1))
                 : bin > 0                   ? missing + sums.at(column.group_bin_of(bin))
                                             : missing);
  }
  return own;
}

void SparseGroupSearch::improve(Split& best, const SparseGroup& group, Histogram sums,
                                const BitSet& tree_columns, const NodeConstraints& constraints,
                                SplitSearch& search) {
  const auto try_column = [&](const SparseColumn& column) {
    if (!tree_columns.contains(column.id) || !constraints.allows(column.id)) return;
    const auto rows_through = [&](uint32_t bin) { return sums.rows()[column.group_bin_of(bin)]; };
    const int64_t other_rows =
        (column.has_missing ? rows_through(kMissingBin) : 0) +
        (column.below() > 0 ? rows_through(column.below()) : 0) +
        (column.top > column.default_bin ? rows_through(column.default_bin + 1) : 0);
    if (static_cast<double>(other_rows) < constraints.rules.min_rows) return;
    search.improve(best, column.id, false, expand(column, sums), constraints.rules_for(column.id));
  };
  // The filter below does not apply under monotone bounds, which change the scores, or to columns
  // with missing values, where a cut's side is not a single group bin.
  if (constraints.rules.bounded) return void(std::ranges::for_each(group.columns, try_column));
  for (const size_t place : group.with_missing) try_column(group.columns[place]);

  const Sums total = sums.at(0);
  const double least = min_split_score(side_of(total), constraints.rules);
  const double own = node_score(side_of(total), constraints.rules);
  const SplitNoise split_noise = constraints.rules.split_noise;
  for (size_t group_bin = 1;;) {
    const double to_beat =
        split_noise ? score_needed(best.score, split_noise.range, own) : best.score;
    group_bin =
        scan_.next_promising(sums, group_bin, total, constraints.rules, std::max(to_beat, least));
    if (group_bin >= group.group_bins()) return;
    const SparseColumn& column =
        std::ranges::upper_bound(group.columns, group_bin, {}, &SparseColumn::first_group_bin)[-1];
    if (!column.sees_missing()) try_column(column);
    group_bin = column.first_group_bin + column.group_bins();
  }
}

}  // namespace sapwood
