#include "grow/histogram_search.hpp"

#include <algorithm>
#include <array>
#include <mutex>

#include "grow/split_allreduce.hpp"

namespace sapwood {
namespace {

// The histogram pool may take as much memory as the bins, between this and kMaxPoolBytes.
constexpr size_t kMinPoolBytes = size_t{64} << 20;

// Work is counted in cell updates, about half a nanosecond each.
constexpr size_t kWorkPerBin = 6;  // flushing, subtracting and scanning
constexpr size_t kMinTaskWork = 12'000;
constexpr size_t kMinPieceRows = 8192;     // fewer would not pay for merging the pieces
constexpr size_t kMaxPieceRows = 1 << 21;  // bounds the time between checks for cancellation

constexpr size_t kMinRowsToInline = 1 << 17;  // with fewer, the gradients stay in cache anyway

constexpr double kWorkPerCachedWord = 2;  // to write it to memory, and read it back

size_t padded_bins(const Binning& binning, GroupMember member) {
  return round_up(member.sparse_group ? member.sparse_group->group_bins()
                                      : binning.columns[member.column].bins(),
                  Histogram::kBinMultiple);
}

// Each thread starts on its own range of tasks. Putting the small ones last balances the load.
template <class Piece>
void deal_largest_first(std::vector<Piece>& pieces, size_t threads) {
  std::vector<Piece> sorted = pieces;
  std::ranges::stable_sort(sorted, std::greater(), &Piece::work);
  for (size_t turn = 0, next = 0; next < sorted.size(); ++turn) {
    for (size_t thread = 0; thread < threads; ++thread) {
      const Range own = piece({0, sorted.size()}, thread, threads);
      if (turn < own.size()) pieces[own.begin + turn] = sorted[next++];
    }
  }
}

}  // namespace

struct HistogramSearch::Unit {
  const NodeSearch* search;
  const FeatureGroup* group;
  Range columns;
  size_t pieces;
  size_t work;  // of each piece
  std::unique_ptr<std::mutex> mutex = pieces > 1 ? std::make_unique<std::mutex>() : nullptr;
  size_t pieces_done = 0;
  BestSplits found = {};
};

struct HistogramSearch::Plan {
  std::vector<Unit> units;
  std::vector<Piece> pieces;
  size_t work = 0;
};

HistogramSearch::HistogramSearch(Context& context, const BinTable& table,
                                 const RowPartitioner& partitioner, int64_t min_leaf_rows)
    : context_(context),
      table_(table),
      by_row_(std::make_shared<RowTable>(context, table, min_leaf_rows)),
      partitioner_(partitioner),
      kernels_(context.kernels<HistogramKernels>()) {
  for (const FeatureGroup& group : by_row_->groups()) {
    for (const GroupMember member : group.members)
      slot_words_ += 3 * padded_bins(table.binning(), member);
  }
  for (const SparseGroup& sparse_group : by_row_->sparse_groups().listed)
    slot_words_ += 3 * padded_bins(table.binning(), {kNone, &sparse_group});
  auto table_bytes = static_cast<int64_t>(2 * by_row_->bytes());
  context.communicator().allreduce_max({&table_bytes, 1});  // all workers must plan alike
  const size_t pool =
      table.on_disk() ? table.cache().quarter()
                      : std::clamp(static_cast<size_t>(table_bytes), kMinPoolBytes, kMaxPoolBytes);
  allocate(pool);
}

HistogramSearch::HistogramSearch(Context& context, const HistogramSearch& other,
                                 const RowPartitioner& partitioner)
    : context_(context),
      table_(other.table_),
      by_row_(other.by_row_),
      partitioner_(partitioner),
      kernels_(other.kernels_),
      slot_words_(other.slot_words_) {
  allocate(kMinPoolBytes / 2);
}

void HistogramSearch::allocate(size_t pool_bytes) {
  slots_.resize(slots_within(pool_bytes, slot_words_));
  for (size_t thread = 0; thread < context_.threads(); ++thread) {
    workspaces_.push_back({{}, {}, {}, {}, SplitSearch(context_), {context_, table_.binning()}});
  }
}

void HistogramSearch::start_tree(std::span<const ColumnId> columns, RowCells cells) {
  cells_ = cells;
  const bool is_shared = by_row_.use_count() > 1;
  inlines_gradients_ = cells.format == CellFormat::kNarrow && !is_shared && !table_.on_disk() &&
                       table_.rows() >= kMinRowsToInline;
  tree_columns_ = BitSet(table_.binning().columns.size());
  for (const ColumnId id : columns) tree_columns_.insert(id);
  columns_.clear();
  groups_.clear();
  size_t words = 0;
  const auto add = [&](const FeatureGroup* group, std::span<const GroupMember> members) {
    const auto is_used = [&](ColumnId id) { return tree_columns_.contains(id); };
    const size_t first = columns_.size();
    for (const GroupMember& member : members) {
      if (member.sparse_group
              ? std::ranges::none_of(member.sparse_group->columns, is_used, &SparseColumn::id)
              : !is_used(member.column))
        continue;
      const bool categorical =
          !member.sparse_group && table_.binning().columns[member.column].categorical;
      columns_.push_back({member, categorical, words, padded_bins(table_.binning(), member)});
      words += 3 * columns_.back().bins;
    }
    if (columns_.size() > first) groups_.push_back({group, {first, columns_.size()}});
  };
  for (const SparseGroup& sparse_group : by_row_->sparse_groups().listed)
    add(nullptr, std::array{GroupMember{kNone, &sparse_group}});
  for (const FeatureGroup& group : by_row_->groups()) add(&group, group.members);
}

// Whether one pass over this worker's rows completes a histogram: one worker, in memory.
bool HistogramSearch::is_single_pass() const {
  return context_.communicator().size() == 1 && !table_.on_disk();
}

// Whether building the unit leaves prefix sums in its numeric columns. This is faster only if the
// node fits in one chunk.
bool HistogramSearch::cumulates_cells(const Unit& unit) const {
  return unit.group && !unit.group->wide && unit.search->rows <= kRowsPerFlush && is_single_pass();
}

double HistogramSearch::work_per_row(const GroupColumns& some) const {
  if (!some.group)
    return SparseGroup::kEntryCost * columns_[some.columns.begin].sparse_group->entries_per_row;
  size_t updates = 1;
  for (size_t i = some.columns.begin + 1; i < some.columns.end; ++i)
    updates += columns_[i].offset != columns_[i - 1].offset;
  return double(updates);
}

int64_t HistogramSearch::min_rows_to_cache() const {
  if (!is_single_pass() || columns_.empty()) return 0;
  double per_row = 0;
  for (const GroupColumns& some : groups_) per_row += work_per_row(some);
  return static_cast<int64_t>(kWorkPerCachedWord * double(words_of(columns_of(kNone)).size()) /
                              per_row);
}

// The range of columns_ that holds column `id`, or all of it for kNone.
Range HistogramSearch::columns_of(ColumnId id) const {
  if (id == kNone) return {0, columns_.size()};
  const auto holds = [&](const Column& column) {
    return column.sparse_group
               ? std::ranges::count(column.sparse_group->columns, id, &SparseColumn::id) > 0
               : column.column == id;
  };
  const auto place = static_cast<size_t>(std::ranges::find_if(columns_, holds) - columns_.begin());
  return {place, place + 1};
}

void HistogramSearch::read(std::span<const SlotId> slots, ColumnId only, HistogramVisit visit) {
  const size_t first = columns_of(only).begin, count = columns_of(only).size();
  context_.parallel_for(count, count * slots.size() * 500, [&](size_t index, size_t thread) {
    const Column& column = columns_[first + index];
    for (size_t place = 0; place < slots.size(); ++place) {
      const Histogram sums{slots_[slots[place]].data() + column.first_word, column.bins};
      if (!column.sparse_group) {
        visit(place, column.column, sums, thread);
        continue;
      }
      for (const SparseColumn& own : column.sparse_group->columns) {
        if (only == kNone ? !tree_columns_.contains(own.id) : own.id != only) continue;
        visit(place, own.id, workspaces_[thread].sparse_search.expand(own, sums), thread);
      }
    }
  });
}

std::vector<BestSplits> HistogramSearch::find_splits(std::span<const NodeSearch> searches) {
  return search(searches, columns_of(kNone), context_.communicator().size() > 1);
}

void HistogramSearch::build(std::span<const NodeSearch> searches, ColumnId only) {
  search(searches, columns_of(only), false);
}

std::vector<BestSplits> HistogramSearch::search(std::span<const NodeSearch> searches, Range columns,
                                                bool by_owner) {
  std::vector<BestSplits> found(searches.size());
  if (columns_.empty()) return found;
  const bool single_pass = is_single_pass();
  for (const NodeSearch& search : searches) {
    if (search.caches || !single_pass) slots_[search.slot].reserve(slot_words_);
  }
  if (!single_pass) sum_rows(searches, columns);
  by_owner ? void(columns = reduce_scatter(searches)) : allreduce(searches, columns);
  Plan work = plan(searches, columns, {0, single_pass ? table_.blocks() : 0});
  for (const Unit& unit : work.units) {
    if (unit.pieces > 1) slots_[unit.search->slot].reserve(slot_words_);
  }
  const auto run = [&](const RowWindow& window) {
    context_.parallel_for(work.pieces.size(), work.work / 2, [&](size_t index, size_t thread) {
      const Piece& piece = work.pieces[index];
      Unit& unit = *piece.unit;
      Workspace& space = workspaces_[thread];
      if (single_pass && unit.pieces == 1 && !unit.search->caches) {
        space.totals.reserve(words_of(unit.columns).size());
        build(piece, window, space.totals.data(), false, space);
        scan(unit, space.totals.data(), space);
      } else if (!single_pass || add_piece(piece, window, space)) {
        scan(unit, totals_of(*unit.search, unit.columns).data(), space);
      }
    });
  };
  single_pass ? by_row_->for_each_window(tree_columns_, run) : run({});

  for (Unit& unit : work.units) {
    BestSplits& best = found[static_cast<size_t>(unit.search - searches.data())];
    keep_better(best.own, unit.found.own);
    keep_better(best.sibling, unit.found.sibling);
  }
  if (by_owner) allreduce_best_splits(context_.communicator(), found);
  return found;
}

// Builds the histograms of this worker's rows.
void HistogramSearch::sum_rows(std::span<const NodeSearch> searches, Range columns) {
  BitSet wanted;
  for (const Column& column : std::span(columns_).subspan(columns.begin, columns.size())) {
    if (!column.sparse_group) wanted.insert(column.column);
  }
  by_row_->for_each_window(wanted, [&](const RowWindow& window) {
    const Plan work = plan(searches, columns, window.blocks);
    context_.parallel_for(work.pieces.size(), work.work / 2, [&](size_t index, size_t thread) {
      add_piece(work.pieces[index], window, workspaces_[thread]);
    });
  });
}

// Sums each column's histograms on the worker that owns it, and returns this worker's columns.
// Every worker owns about as many bins.
Range HistogramSearch::reduce_scatter(std::span<const NodeSearch> searches) {
  Communicator& workers = context_.communicator();
  const auto owned_by = [&](size_t owner) {
    const Range words = piece(words_of(columns_of(kNone)), owner, workers.size());
    const auto place = [&](size_t word) {
      return size_t(std::ranges::lower_bound(columns_, word, {}, &Column::first_word) -
                    columns_.begin());
    };
    return Range{place(words.begin), place(words.end)};
  };
  workers.reduce_scatter([&](size_t owner) {
    Communicator::Segments segments;
    const Range columns = owned_by(owner);
    for (size_t i = 0; i < searches.size() && columns.size() > 0; ++i)
      segments.push_back(totals_of(searches[i], columns));
    return segments;
  });
  return owned_by(workers.rank());
}

void HistogramSearch::allreduce(std::span<const NodeSearch> searches, Range columns) {
  if (context_.communicator().size() == 1) return;
  std::vector<int64_t> all;
  for (const NodeSearch& search : searches) {
    const auto own = totals_of(search, columns);
    all.insert(all.end(), own.begin(), own.end());
  }
  context_.communicator().allreduce_sum(all);
  for (const int64_t* next = all.data(); const NodeSearch& search : searches) {
    const auto own = totals_of(search, columns);
    std::copy_n(std::exchange(next, next + own.size()), own.size(), own.begin());
  }
}

// Work that is more than a thread's share is divided: by blocks if the node has rows enough, and
// otherwise by columns, which costs each thread its own pass over the rows.
HistogramSearch::Plan HistogramSearch::plan(std::span<const NodeSearch> searches,
                                            Range wanted_columns, Range blocks) {
  const bool has_all = context_.communicator().size() == 1 && blocks.size() == table_.blocks();
  const auto rows_of = [&](const NodeSearch& search) {
    return has_all ? static_cast<size_t>(search.rows)
                   : partitioner_.row_count(search.partition, blocks);
  };
  const auto work_of = [&](size_t rows, const GroupColumns& some) {
    return static_cast<size_t>(double(rows) * work_per_row(some)) +
           words_of(some.columns).size() / 3 * kWorkPerBin;
  };
  std::vector<GroupColumns> groups;
  for (const auto [group, all] : groups_) {
    const Range some{std::max(all.begin, wanted_columns.begin),
                     std::min(all.end, wanted_columns.end)};
    if (some.begin < some.end) groups.push_back({group, some});
  }
  Plan plan;
  for (const NodeSearch& search : searches) {
    const size_t rows = rows_of(search);
    for (const GroupColumns& some : groups) plan.work += work_of(rows, some);
  }
  const size_t threads = context_.threads();
  const size_t share = std::max(ceil_div(plan.work, threads), kMinTaskWork);
  plan.units.reserve(searches.size() * groups.size() + 2 * threads);

  for (const NodeSearch& search : searches) {
    const size_t rows = rows_of(search);
    for (const auto& [group, columns] : groups) {
      const size_t work = work_of(rows, {group, columns});
      const size_t wanted = threads == 1 ? 1 : ceil_div(4 * work, share);
      const size_t by_rows =
          std::max(std::min(wanted, rows / kMinPieceRows), ceil_div(rows, kMaxPieceRows));
      const size_t pieces = std::clamp<size_t>(by_rows, 1, std::max<size_t>(blocks.size(), 1));
      const size_t units = std::min(ceil_div(work / pieces * 3 / 2, share), columns.size());
      const size_t unit_count = std::clamp<size_t>(units, 1, threads);
      // Two threads must not write one row's inlined gradient.
      if (search.partition == 0 && unit_count > 1 && group && inlined_offset_in(*group) > 0)
        inlines_gradients_ = false;
      for (size_t u = 0; u < unit_count; ++u) {
        plan.units.push_back(
            {&search, group, piece(columns, u, unit_count), pieces, work / unit_count / pieces});
      }
    }
  }
  for (Unit& unit : plan.units) {
    for (size_t p = 0; p < unit.pieces; ++p)
      plan.pieces.push_back({&unit, piece(blocks, p, unit.pieces), unit.work});
  }
  if (searches.size() > 1) deal_largest_first(plan.pieces, threads);
  return plan;
}

Range HistogramSearch::words_of(Range columns) const {
  const Column& last = columns_[columns.end - 1];
  return {columns_[columns.begin].first_word, last.first_word + 3 * last.bins};
}

std::span<int64_t> HistogramSearch::totals_of(const NodeSearch& search, Range columns) {
  const Range words = words_of(columns);
  return slots_[search.slot].span().subspan(words.begin, words.size());
}

// Where a group's rows have enough padding, building the root's histograms inlines each row's
// gradient there. Returns its offset in the row, or 0 if gradients are not inlined.
size_t HistogramSearch::inlined_offset_in(const FeatureGroup& group) const {
  const bool fits = !group.wide && group.used + sizeof(InlinedGradient) <= group.stride;
  return fits && inlines_gradients_ ? group.stride - sizeof(InlinedGradient) : 0;
}

// Writes or adds the histograms of the piece's rows to `totals`, which starts at its first column.
void HistogramSearch::build(const Piece& piece, const RowWindow& window, int64_t* totals, bool adds,
                            Workspace& space) const {
  const Unit& unit = *piece.unit;
  if (!unit.group) return build_listed(piece, totals, space);
  const FeatureGroup& group = *unit.group;
  const Range words = words_of(unit.columns);
  const size_t count = unit.columns.size();
  if (group.wide) {
    space.wide_cells.reserve(words.size() / 3 * 2);
    if (!adds) std::fill_n(totals, words.size(), 0);
  }
  space.targets.resize(std::max(count, space.targets.size()));
  HistogramTarget* const targets = space.targets.data();
  const bool cumulates = cumulates_cells(unit);
  for (size_t j = 0; j < count; ++j) {
    const Column& column = columns_[unit.columns.begin + j];
    const size_t word = column.first_word - words.begin;
    uint64_t* cells = group.wide ? space.wide_cells.data() + word / 3 * 2 : nullptr;
    targets[j] = {column.offset,
                  {totals + word, column.bins},
                  cells,
                  column.digit,
                  cumulates && !column.categorical && !column.sparse_group};
  }

  space.chunk.reserve(1);
  RowChunk& chunk = space.chunk[0];
  bool first_chunk = !adds;
  const size_t inlined_offset = inlined_offset_in(group);
  const bool is_root = unit.search->partition == 0;
  chunk.inlined_offset = is_root ? 0 : inlined_offset;
  const auto add_chunk = [&] {
    group.wide ? kernels_.add_wide_bins(chunk, cells_.format, targets, count)
               : kernels_.add_byte_bins(chunk, cells_.format, targets, count, first_chunk);
    if (is_root && inlined_offset > 0) kernels_.inline_gradients(chunk, inlined_offset);
    first_chunk = false;
    chunk.count = 0;
  };
  for (size_t block = piece.blocks.begin; block < piece.blocks.end; ++block) {
    for (auto rows = partitioner_.rows(unit.search->partition, block); !rows.empty();) {
      if (chunk.count == RowChunk::kCapacity) add_chunk();
      const size_t taken = std::min(rows.size(), RowChunk::kCapacity - chunk.count);
      kernels_.append(chunk, rows.data(), taken, cells_.from(table_.rows_of(block).begin),
                      window.rows_of(block, group), group.stride);
      rows = rows.subspan(taken);
    }
  }
  if (first_chunk || chunk.count > 0) add_chunk();
  for (size_t j = 0; group.wide && j < count; ++j) {
    kernels_.flush(cells_.format, targets[j].cells, targets[j].histogram, false);
  }
}

void HistogramSearch::build_listed(const Piece& piece, int64_t* totals, Workspace& space) const {
  const Column& column = columns_[piece.unit->columns.begin];
  const PartitionId partition = piece.unit->search->partition;
  space.wide_cells.reserve(2 * column.bins);
  const HistogramTarget target{0, {totals, column.bins}, space.wide_cells.data()};
  const bool spills = piece.unit->search->rows >= kRowsPerFlush;
  if (spills) std::fill_n(totals, target.histogram.words(), 0);
  for (size_t block = piece.blocks.begin; block < piece.blocks.end; ++block) {
    const auto rows = partitioner_.rows(partition, block);
    kernels_.add_lists(
        rows.data(), rows.size(),
        {column.sparse_group->starts[block].data(), column.sparse_group->lists[block].data()},
        cells_.from(table_.rows_of(block).begin), target, spills);
  }
  kernels_.flush(cells_.format, target.cells, target.histogram, !spills);
}

// Adds the piece to its unit's slot. Returns whether that completed the unit.
bool HistogramSearch::add_piece(const Piece& piece, const RowWindow& window, Workspace& space) {
  Unit& unit = *piece.unit;
  const std::span<int64_t> totals = totals_of(*unit.search, unit.columns);
  const bool adds = window.blocks.begin > 0;
  if (unit.pieces == 1) {
    build(piece, window, totals.data(), adds, space);
    return true;
  }
  space.totals.reserve(totals.size());
  build(piece, window, space.totals.data(), false, space);
  const std::lock_guard lock(*unit.mutex);
  if (unit.pieces_done == 0 && !adds) {
    std::copy_n(space.totals.data(), totals.size(), totals.begin());
  } else {
    kernels_.add(totals.data(), space.totals.data(), totals.size());
  }
  return ++unit.pieces_done == unit.pieces;
}

// Numeric histograms are stored as prefix sums. Subtraction preserves that, so the sibling needs no
// pass of its own.
void HistogramSearch::scan(Unit& unit, int64_t* totals, Workspace& space) {
  const NodeSearch& search = *unit.search;
  const bool is_cumulated = cumulates_cells(unit);
  for (size_t index = unit.columns.begin; index < unit.columns.end; ++index) {
    const Column& column = columns_[index];
    const auto improve = [&](Split& best, Histogram sums, const NodeConstraints* constraints) {
      if (constraints && column.sparse_group) {
        space.sparse_search.improve(best, *column.sparse_group, sums, tree_columns_, *constraints,
                                    space.search);
      } else if (constraints && constraints->allows(column.column)) {
        space.search.improve(best, column.column, column.categorical, sums,
                             constraints->rules_for(column.column));
      }
    };
    const Histogram own{totals + (column.first_word - words_of(unit.columns).begin), column.bins};
    if (column.sparse_group) {
      space.sparse_search.cumulate(*column.sparse_group, unit.group != nullptr, own);
    } else if (!column.categorical && !is_cumulated) {
      kernels_.cumulate(own);
    }
    improve(unit.found.own, own, search.constraints);
    if (search.sibling_slot == kNone) continue;
    const Histogram parent{slots_[search.sibling_slot].data() + column.first_word, column.bins};
    const Histogram sibling = search.caches_sibling ? parent : own;
    kernels_.subtract(parent.totals, own.totals, sibling.totals, own.words());
    improve(unit.found.sibling, sibling, search.sibling_constraints);
  }
}

}  // namespace sapwood
