#include "data/sparse_groups.hpp"

#include <numeric>

namespace sapwood {
namespace {

// A list's fixed cost per row, in dense histogram updates.
constexpr double kListCost = 24;

constexpr double kMinBundledShare = 0.2;  // of rows filled; below it, lists are faster
constexpr size_t kOpenBundles = 16;       // how many bundles a column tries to join

// A histogram of this many bins fits the L2 cache. A group grows beyond it only while its rows
// average fewer than kWantedEntries, since nearly empty lists waste their fixed cost.
constexpr size_t kCachedGroupBins = 16384;
constexpr double kWantedEntries = 8;

struct Member {
  SparseColumn column;
  int64_t rows = 0;  // outside the default bin, over all workers
  std::vector<SparseEntry> found = {};
  std::span<const SparseEntry> sparse_entries = {};
};

using Members = std::vector<const Member*>;

template <class Bin>
void find_sparse_entries(const BinTable& table, Member& member) {
  std::vector<SparseEntry> some(table.block_capacity());
  std::vector<uint8_t> scratch;
  for (size_t block = 0; block < table.blocks(); ++block) {
    const auto* bins = reinterpret_cast<const Bin*>(table.bins(block, member.column.id, scratch));
    const Range rows = table.rows_of(block);
    SparseEntry* next = some.data();
    for (size_t i = 0, default_bin = member.column.default_bin; i < rows.size(); ++i) {
      *next = {static_cast<RowId>(rows.begin + i), bins[i]};
      next += bins[i] != default_bin;
    }
    member.found.insert(member.found.end(), some.data(), next);
  }
}

// The columns that have a default bin, except those that cannot be split.
std::vector<Member> find_members(Context& context, const BinTable& table, int64_t min_leaf_rows) {
  const std::vector<BinnedColumn>& columns = table.binning().columns;
  std::vector<Member> members;
  std::vector<size_t> firsts{0};
  for (ColumnId id = 0; id < columns.size(); ++id) {
    if (columns[id].default_bin == kNone) continue;
    members.push_back({{id, columns[id].default_bin, uint32_t(columns[id].bins() - 1), false}});
    firsts.push_back(firsts.back() + columns[id].bins());
  }
  std::vector<int64_t> counts(firsts.back());
  context.for_each_run(members.size(), 8, table.rows() / 16, [&](Range some, size_t) {
    for (size_t i = some.begin; i < some.end; ++i) {
      Member& member = members[i];
      const BinnedColumn& column = columns[member.column.id];
      if (!column.is_sparse)
        (column.wide() ? find_sparse_entries<BinId> : find_sparse_entries<uint8_t>)(table, member);
      member.sparse_entries =
          column.is_sparse ? table.sparse_entries(member.column.id) : member.found;
      for (const SparseEntry& each : member.sparse_entries) ++counts[firsts[i] + each.bin];
    }
  });
  context.communicator().allreduce_sum(counts);
  for (size_t i = 0; i < members.size(); ++i) {
    const int64_t* own = &counts[firsts[i]];
    SparseColumn& column = members[i].column;
    members[i].rows = std::accumulate(own, own + column.top + 1, int64_t{0});
    column.has_missing = own[kMissingBin] > 0;
    if (column.sees_missing()) continue;
    for (int64_t beyond = own[column.top];
         beyond < min_leaf_rows && column.top > column.default_bin + 1;) {
      beyond += own[--column.top];
    }
  }
  std::erase_if(members, [&](const Member& member) { return member.rows < min_leaf_rows; });
  return members;
}

void add_column(SparseGroup& group, SparseColumn column) {
  column.first_group_bin = static_cast<uint32_t>(group.group_bins());
  for (const uint32_t length :
       {uint32_t{column.has_missing}, column.below(), column.top - column.default_bin}) {
    for (uint32_t i = 0; i < length; ++i) group.joins.push_back(i == 0 ? 0 : -1);
  }
  if (column.sees_missing()) group.with_missing.push_back(group.columns.size());
  group.columns.push_back(column);
}

// Greedy EFB: each column joins the first open bundle that has enough free bins and no conflicting
// row. Returns the columns left unbundled, including those of bundles that stay too sparse.
Members bundle(Context& context, const Members& members, size_t rows,
               std::vector<SparseGroup>& bundles) {
  struct Open {
    SparseGroup group;
    Members members = {};
  };
  std::vector<Open> open;
  Members rest;
  const auto close = [&](Open& own) {
    size_t filled = 0;
    for (const Member* member : own.members) filled += member->sparse_entries.size();
    if (own.members.size() > 1 && double(filled) >= kMinBundledShare * double(rows)) {
      bundles.push_back(std::move(own.group));
      own = {};
      return;
    }
    for (const Member* member : own.members) {
      for (const SparseEntry& each : member->sparse_entries) own.group.bundled[each.row] = 0;
      rest.push_back(member);
    }
    std::vector<uint8_t> zeros = std::move(own.group.bundled);
    own = {};
    own.group.bundled = std::move(zeros);
  };
  size_t oldest = 0;
  for (const Member* member : members) {
    context.poll();
    if (member->column.group_bins() >= kByteBins) {
      rest.push_back(member);
      continue;
    }
    auto home = std::ranges::find_if(open, [&](const Open& own) {
      return own.group.group_bins() + member->column.group_bins() <= kByteBins &&
             std::ranges::none_of(member->sparse_entries,
                                  [&](SparseEntry each) { return own.group.bundled[each.row]; });
    });
    if (home == open.end() && open.size() == kOpenBundles) {
      close(*(home = open.begin() + ptrdiff_t(oldest++ % kOpenBundles)));
    } else if (home == open.end()) {
      home = open.emplace(open.end());
    }
    home->group.bundled.resize(rows);
    home->members.push_back(member);
    add_column(home->group, member->column);
    for (const auto [row, bin] : member->sparse_entries) {
      home->group.bundled[row] = static_cast<uint8_t>(home->group.columns.back().group_bin_of(bin));
    }
  }
  std::ranges::for_each(open, close);
  return rest;
}

void list_block(SparseGroup& group, const Members& members, size_t block, Range rows) {
  std::vector<uint32_t> next(rows.size() + 1, 1);
  for (const Member* member : members) {
    for (const SparseEntry& each : within(member->sparse_entries, rows))
      ++next[each.row - rows.begin];
  }
  std::exclusive_scan(next.begin(), next.end(), next.begin(), 0u);
  group.starts[block] = next;
  std::vector<BinId>& list = group.lists[block];
  list.resize(next.back());
  for (size_t i = 0; i < members.size(); ++i) {
    for (const auto [row, bin] : within(members[i]->sparse_entries, rows)) {
      list[++next[row - rows.begin]] = static_cast<BinId>(group.columns[i].group_bin_of(bin));
    }
  }
}

std::vector<SparseGroup> list(Context& context, const BinTable& table, const Members& members,
                              double all_rows) {
  std::vector<SparseGroup> groups;
  std::vector<Members> members_of;
  for (const Member* member : members) {
    const size_t group_bins =
        groups.empty() ? kMaxBins : groups.back().group_bins() + member->column.group_bins();
    // With fewer than 2^16 group bins, a block has fewer than 2^32 entries.
    if (group_bins >= kMaxBins ||
        (group_bins > kCachedGroupBins && groups.back().entries_per_row >= kWantedEntries)) {
      groups.emplace_back(), members_of.emplace_back();
      groups.back().starts.resize(table.blocks()), groups.back().lists.resize(table.blocks());
    }
    add_column(groups.back(), member->column);
    groups.back().entries_per_row += static_cast<double>(member->rows) / all_rows;
    members_of.back().push_back(member);
  }
  const size_t tasks = groups.size() * table.blocks();
  context.parallel_for(tasks, groups.size() * table.rows() * 20, [&](size_t task, size_t) {
    const size_t index = task / table.blocks(), block = task % table.blocks();
    list_block(groups[index], members_of[index], block, table.rows_of(block));
  });
  return groups;
}

}  // namespace

SparseGroupPlan plan_sparse_groups(Context& context, const BinTable& table, int64_t min_leaf_rows) {
  const std::vector<Member> all = find_members(context, table, min_leaf_rows);
  Members members;
  for (const Member& member : all) members.push_back(&member);

  SparseGroupPlan plan;
  // No EFB in distributed training: each worker would find different columns exclusive.
  if (context.shortcuts().bundling && context.communicator().size() == 1) {
    members = bundle(context, members, table.rows(), plan.bundles);
    std::ranges::sort(members);
  }
  const auto rows =
      static_cast<double>(context.communicator().allreduce_sum(int64_t(table.rows())));
  double saving = 0;
  for (const Member* member : members)
    saving += 1 - SparseGroup::kEntryCost * double(member->rows) / rows;
  if (saving > kListCost) plan.listed = list(context, table, std::exchange(members, {}), rows);

  for (const Member* member : members) plan.dense.push_back(member->column.id);
  for (ColumnId id = 0; id < table.binning().columns.size(); ++id) {
    if (table.binning().columns[id].default_bin == kNone) plan.dense.push_back(id);
  }
  std::ranges::sort(plan.dense);
  return plan;
}

}  // namespace sapwood
