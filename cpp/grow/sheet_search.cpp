#include "grow/sheet_search.hpp"

#include <algorithm>

namespace sapwood {

SheetSearch::SheetSearch(const Context& context, const Binning& binning)
    : binning_(binning),
      scan_(context.kernels<ScanKernels>()),
      histograms_(context.kernels<HistogramKernels>()) {}

void SheetSearch::cumulate(const Sheet& sheet, bool is_bundle, Histogram sums) const {
  for (size_t cell = 1; is_bundle && cell < sheet.cells(); ++cell) sums.add(0, sums.at(cell));
  histograms_.cumulate_runs(sums, sheet.joins.data(), sheet.cells());
}

Histogram SheetSearch::expand(const SheetColumn& column, Histogram sums) {
  const size_t bins = round_up(binning_.columns[column.id].bins(), Histogram::kBinMultiple);
  words_.resize(3 * bins);
  const Histogram own{words_.data(), bins};
  const Sums total = sums.at(0), missing = column.has_missing ? sums.at(column.first_cell) : Sums{};
  for (uint32_t bin = 0; bin < bins; ++bin) {
    own.set(bin, bin >= column.top     ? total
                 : bin >= column.usual ? total - sums.at(column.cell_of(bin + 1))
                 : bin > 0             ? missing + sums.at(column.cell_of(bin))
                                       : missing);
  }
  return own;
}

void SheetSearch::improve(Split& best, const Sheet& sheet, Histogram sums,
                          const BitSet& tree_columns, const Scope& scope, SplitSearch& search) {
  const auto try_column = [&](const SheetColumn& column) {
    if (!tree_columns.contains(column.id) || !scope.allows(column.id)) return;
    const auto rows_through = [&](uint32_t bin) { return sums.rows()[column.cell_of(bin)]; };
    const int64_t unusual = (column.has_missing ? rows_through(kMissingBin) : 0) +
                            (column.below() > 0 ? rows_through(column.below()) : 0) +
                            (column.top > column.usual ? rows_through(column.usual + 1) : 0);
    if (static_cast<double>(unusual) < scope.rules.min_rows) return;
    search.improve(best, column.id, false, expand(column, sums), scope.rules_for(column.id));
  };
  // Bounds change the scores, and missing values add cuts that no one cell is a side of.
  if (scope.rules.bounded) return void(std::ranges::for_each(sheet.columns, try_column));
  for (const size_t place : sheet.with_missing) try_column(sheet.columns[place]);

  const Sums total = sums.at(0);
  const double least = least_score(side_of(total), scope.rules);
  const double own = node_score(side_of(total), scope.rules);
  const Luck luck = scope.rules.luck;
  for (size_t cell = 1;;) {
    const double bar = luck ? score_needed(best.score, luck.range, own) : best.score;
    cell = scan_.next_promising(sums, cell, total, scope.rules, std::max(bar, least));
    if (cell >= sheet.cells()) return;
    const SheetColumn& column =
        std::ranges::upper_bound(sheet.columns, cell, {}, &SheetColumn::first_cell)[-1];
    if (!column.sees_missing()) try_column(column);
    cell = column.first_cell + column.cells();
  }
}

}  // namespace sapwood
