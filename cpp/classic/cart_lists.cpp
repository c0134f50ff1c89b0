#include "classic/cart_lists.hpp"

namespace sapwood::cart {

Lists copy_lists(Context& context, const RankedTable& table, std::span<const Case> cases) {
  if (std::ranges::none_of(table.columns, &RankedColumn::presorted)) return {};
  std::vector<uint32_t> positions(table.rows, kNone);
  for (uint32_t position = 0; position < cases.size(); ++position)
    positions[cases[position].row] = position;
  Lists lists(table.columns.size());
  context.parallel_for(lists.size(), lists.size() * table.rows, [&](size_t feature, size_t) {
    const RankedColumn& column = table.columns[feature];
    if (!column.presorted) return;
    std::vector<Entry>& list = lists[feature];
    list.resize(std::min(column.list.size(), cases.size()) + 1);
    size_t count = 0;
    for (const Entry entry : column.list) {
      list[count] = {entry.rank, positions[entry.position]};
      count += positions[entry.position] != kNone;
    }
    list.resize(count);
  });
  return lists;
}

Lists take_lists(RankedTable& table) {
  Lists lists(table.columns.size());
  for (size_t feature = 0; feature < lists.size(); ++feature) {
    if (table.columns[feature].presorted && !table.columns.is_shared(feature))
      lists[feature].swap(table.columns.edit(feature).list);
  }
  return lists;
}

SortedColumns::SortedColumns(const RankedTable& table, Lists lists)
    : table_(table), lists_(std::move(lists)) {
  if (std::ranges::all_of(lists_, &std::vector<Entry>::empty)) lists_.clear();
}

std::span<Entry> SortedColumns::slice_of(ActiveColumn active) {
  if (active.begin == active.end) return {};
  return std::span(lists_[active.feature]).subspan(active.begin, active.end - active.begin);
}

SortedColumn SortedColumns::at(std::span<const Case> cases, ActiveColumn active, Sorter& sorter) {
  const RankedColumn& column = table_.columns[active.feature];
  const bool is_listed = column.presorted && (has_lists() || !column.is_coded());
  const Entries entries = is_listed ? slice_of(active) : sorter.sort(column, cases);
  return {active.feature, column, entries, cases.size()};
}

// To avoid a branch, each entry is written to both outputs, and only one of the pointers advances.
void SortedColumns::partition(ActiveColumn& left, ActiveColumn& right,
                              const uint32_t* new_positions, uint32_t left_rows,
                              uint32_t right_rows, std::vector<Entry>& spare) {
  const std::span<Entry> list = slice_of(left);
  if (spare.size() < list.size()) spare.resize(list.size());
  Entry *to_left = list.data(), *to_right = spare.data();
  for (const Entry entry : list) {
    const uint32_t position = new_positions[entry.position];
    *to_left = {entry.rank, position};
    *to_right = {entry.rank, position - left_rows};
    to_left += position < left_rows;
    to_right += position - left_rows < right_rows;
  }
  std::copy(spare.data(), to_right, to_left);
  right.begin = left.end = left.begin + static_cast<uint32_t>(to_left - list.data());
  right.end = right.begin + static_cast<uint32_t>(to_right - spare.data());
}

}  // namespace sapwood::cart
