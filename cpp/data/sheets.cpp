#include "data/sheets.hpp"

#include <numeric>

namespace sapwood {
namespace {

// Costs, in updates of a column's own histogram.
constexpr double kEntryCost = 2.5, kListCost = 24;

constexpr double kLeastBundledShare = 0.2;  // of rows with a cell; a list is quicker below it
constexpr size_t kOpenBundles = 16;         // that a column tries to join

// A sheet of this many cells stays in the second-level cache. It takes more only to spare rows
// from lists that are nearly empty.
constexpr size_t kCachedCells = 16384;
constexpr double kWantedEntries = 8;

struct Member {
  SheetColumn column;
  int64_t rows = 0;  // that are unusual, over all workers
  std::vector<Unusual> found = {};
  std::span<const Unusual> unusual = {};
};

using Members = std::vector<const Member*>;

template <class Bin>
void find_unusual(const BinTable& table, Member& member) {
  std::vector<Unusual> some(table.block_capacity());
  std::vector<uint8_t> room;
  for (size_t block = 0; block < table.blocks(); ++block) {
    const auto* bins = reinterpret_cast<const Bin*>(table.bins(block, member.column.id, room));
    const Range rows = table.rows_of(block);
    Unusual* next = some.data();
    for (size_t i = 0, usual = member.column.usual; i < rows.size(); ++i) {
      *next = {static_cast<RowId>(rows.begin + i), bins[i]};
      next += bins[i] != usual;
    }
    member.found.insert(member.found.end(), some.data(), next);
  }
}

// The columns that have a usual bin, less those that cannot be split.
std::vector<Member> find_members(Context& context, const BinTable& table, int64_t least_rows) {
  const std::vector<BinnedColumn>& columns = table.binning().columns;
  std::vector<Member> members;
  std::vector<size_t> firsts{0};
  for (ColumnId id = 0; id < columns.size(); ++id) {
    if (columns[id].usual == kNone) continue;
    members.push_back({{id, columns[id].usual, uint32_t(columns[id].bins() - 1), false}});
    firsts.push_back(firsts.back() + columns[id].bins());
  }
  std::vector<int64_t> counts(firsts.back());
  context.for_each_run(members.size(), 8, table.rows() / 16, [&](Range some, size_t) {
    for (size_t i = some.begin; i < some.end; ++i) {
      Member& member = members[i];
      const BinnedColumn& column = columns[member.column.id];
      if (!column.scattered)
        (column.wide() ? find_unusual<BinId> : find_unusual<uint8_t>)(table, member);
      member.unusual = column.scattered ? table.unusual(member.column.id) : member.found;
      for (const Unusual& each : member.unusual) ++counts[firsts[i] + each.bin];
    }
  });
  context.communicator().sum(counts);
  for (size_t i = 0; i < members.size(); ++i) {
    const int64_t* own = &counts[firsts[i]];
    SheetColumn& column = members[i].column;
    members[i].rows = std::accumulate(own, own + column.top + 1, int64_t{0});
    column.has_missing = own[kMissingBin] > 0;
    if (column.sees_missing()) continue;
    for (int64_t beyond = own[column.top]; beyond < least_rows && column.top > column.usual + 1;) {
      beyond += own[--column.top];
    }
  }
  std::erase_if(members, [&](const Member& member) { return member.rows < least_rows; });
  return members;
}

void add_column(Sheet& sheet, SheetColumn column) {
  column.first_cell = static_cast<uint32_t>(sheet.cells());
  for (const uint32_t length :
       {uint32_t{column.has_missing}, column.below(), column.top - column.usual}) {
    for (uint32_t i = 0; i < length; ++i) sheet.joins.push_back(i == 0 ? 0 : -1);
  }
  if (column.sees_missing()) sheet.with_missing.push_back(sheet.columns.size());
  sheet.columns.push_back(column);
}

// Each column joins the first open bundle that has room for it and none of its rows. Returns the
// columns of bundles that stay too empty.
Members bundle(Context& context, const Members& members, size_t rows, std::vector<Sheet>& bundles) {
  struct Open {
    Sheet sheet;
    Members members = {};
  };
  std::vector<Open> open;
  Members rest;
  const auto close = [&](Open& own) {
    size_t filled = 0;
    for (const Member* member : own.members) filled += member->unusual.size();
    if (own.members.size() > 1 && double(filled) >= kLeastBundledShare * double(rows)) {
      bundles.push_back(std::move(own.sheet));
      own = {};
      return;
    }
    for (const Member* member : own.members) {
      for (const Unusual& each : member->unusual) own.sheet.bundled[each.row] = 0;
      rest.push_back(member);
    }
    std::vector<uint8_t> zeros = std::move(own.sheet.bundled);
    own = {};
    own.sheet.bundled = std::move(zeros);
  };
  size_t oldest = 0;
  for (const Member* member : members) {
    context.poll();
    if (member->column.cells() >= kByteBins) {
      rest.push_back(member);
      continue;
    }
    auto home = std::ranges::find_if(open, [&](const Open& own) {
      return own.sheet.cells() + member->column.cells() <= kByteBins &&
             std::ranges::none_of(member->unusual,
                                  [&](Unusual each) { return own.sheet.bundled[each.row]; });
    });
    if (home == open.end() && open.size() == kOpenBundles) {
      close(*(home = open.begin() + ptrdiff_t(oldest++ % kOpenBundles)));
    } else if (home == open.end()) {
      home = open.emplace(open.end());
    }
    home->sheet.bundled.resize(rows);
    home->members.push_back(member);
    add_column(home->sheet, member->column);
    for (const auto [row, bin] : member->unusual) {
      home->sheet.bundled[row] = static_cast<uint8_t>(home->sheet.columns.back().cell_of(bin));
    }
  }
  std::ranges::for_each(open, close);
  return rest;
}

void list_block(Sheet& sheet, const Members& members, size_t block, Range rows) {
  std::vector<uint32_t> next(rows.size() + 1, 1);
  for (const Member* member : members) {
    for (const Unusual& each : within(member->unusual, rows)) ++next[each.row - rows.begin];
  }
  std::exclusive_scan(next.begin(), next.end(), next.begin(), 0u);
  sheet.starts[block] = next;
  std::vector<BinId>& list = sheet.lists[block];
  list.resize(next.back());
  for (size_t i = 0; i < members.size(); ++i) {
    for (const auto [row, bin] : within(members[i]->unusual, rows)) {
      list[++next[row - rows.begin]] = static_cast<BinId>(sheet.columns[i].cell_of(bin));
    }
  }
}

std::vector<Sheet> list(Context& context, const BinTable& table, const Members& members,
                        double all_rows) {
  std::vector<Sheet> sheets;
  std::vector<Members> members_of;
  for (const Member* member : members) {
    const size_t cells = sheets.empty() ? kMaxBins : sheets.back().cells() + member->column.cells();
    // With fewer than 2^16 cells, a block has fewer than 2^32 entries.
    if (cells >= kMaxBins ||
        (cells > kCachedCells && sheets.back().entries_per_row >= kWantedEntries)) {
      sheets.emplace_back(), members_of.emplace_back();
      sheets.back().starts.resize(table.blocks()), sheets.back().lists.resize(table.blocks());
    }
    add_column(sheets.back(), member->column);
    sheets.back().entries_per_row += static_cast<double>(member->rows) / all_rows;
    members_of.back().push_back(member);
  }
  const size_t tasks = sheets.size() * table.blocks();
  context.parallel_for(tasks, sheets.size() * table.rows() * 20, [&](size_t task, size_t) {
    const size_t index = task / table.blocks(), block = task % table.blocks();
    list_block(sheets[index], members_of[index], block, table.rows_of(block));
  });
  return sheets;
}

}  // namespace

SheetPlan plan_sheets(Context& context, const BinTable& table, int64_t least_rows) {
  const std::vector<Member> all = find_members(context, table, least_rows);
  Members members;
  for (const Member& member : all) members.push_back(&member);

  SheetPlan plan;
  // Workers would each find different columns exclusive.
  if (context.shortcuts().bundling && context.communicator().size() == 1) {
    members = bundle(context, members, table.rows(), plan.bundles);
    std::ranges::sort(members);
  }
  const auto rows = static_cast<double>(context.communicator().total(int64_t(table.rows())));
  double saving = 0;
  for (const Member* member : members) saving += 1 - kEntryCost * double(member->rows) / rows;
  if (saving > kListCost) plan.listed = list(context, table, std::exchange(members, {}), rows);

  for (const Member* member : members) plan.apart.push_back(member->column.id);
  for (ColumnId id = 0; id < table.binning().columns.size(); ++id) {
    if (table.binning().columns[id].usual == kNone) plan.apart.push_back(id);
  }
  std::ranges::sort(plan.apart);
  return plan;
}

}  // namespace sapwood
