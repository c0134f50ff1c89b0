#include "data/sorted_table.hpp"

#include <numeric>

namespace sapwood {
namespace {

std::vector<Entry> list_codes(const RankedColumn& column) {
  return std::visit(
      [&](auto codes) {
        std::vector<uint32_t> next(column.missing + size_t{1});
        for (const Rank rank : codes) ++next[rank];
        std::exclusive_scan(next.begin(), next.end(), next.begin(), 0u);
        std::vector<Entry> list(codes.size());
        for (RowId row = 0; row < codes.size(); ++row) list[next[codes[row]]++] = {codes[row], row};
        return list;
      },
      column.codes);
}

// Returns the column's entries in order of rank, and leaves the column readable by row.
std::vector<Entry> take_list(RankedColumn& column, size_t rows, bool keeps_zeros_implied) {
  if (!column.presorted) return list_codes(column);
  std::vector<Entry> list = std::exchange(column.list, {});
  column.presorted = false;
  column.sparse = column.implied != kNone && keeps_zeros_implied;
  if (column.sparse) {
    std::ranges::sort(column.list = list, {}, &Entry::position);
    return list;
  }
  const Rank implied = std::exchange(column.implied, kNone);
  column.write_codes(list, rows, implied);
  if (implied != kNone) list_rest(list, rows, implied);
  return list;
}

}  // namespace

SortedTable::SortedTable(Context& context, TableSource& source, const Binning& binning, bool sorts)
    : rows_(source.rows()), columns_(binning.columns.size()) {
  RankedTable table =
      rank_table(context, source, binning.schema, {.presorts = true, .keeps_origins = true});
  for (size_t id = 0; id < columns_.size(); ++id)
    columns_[id].ranked = std::move(table.columns.edit(binning.columns[id].feature));
  context.parallel_for(columns_.size(), columns_.size() * rows_, [&](size_t id, size_t) {
    Column& column = columns_[id];
    std::vector<Entry> list = take_list(column.ranked, rows_, context.shortcuts().sparsity);
    if (!sorts) return;
    const auto missing = std::ranges::lower_bound(list, column.ranked.missing, {}, &Entry::rank);
    column.missing.assign(missing, list.end());
    list.erase(missing, list.end());
    column.known = std::move(list);
  });
}

}  // namespace sapwood
