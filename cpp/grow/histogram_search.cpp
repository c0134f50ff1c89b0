#include "grow/histogram_search.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <mutex>

#include "grow/owners.hpp"

namespace sapwood {
namespace {

// The slots may take as much memory as the bins do, within these bounds.
constexpr size_t kLeastPoolBytes = size_t{64} << 20;
constexpr size_t kMostPoolBytes = size_t{1} << 30;
constexpr size_t kMostSlots = 4096;

// Work is counted in cell updates, about half a nanosecond each.
constexpr size_t kWorkPerBin = 6;  // flushing, subtracting and scanning
constexpr size_t kLeastTaskWork = 12'000;
constexpr size_t kLeastPieceRows = 8192;    // fewer would not pay for merging the pieces
constexpr size_t kMostPieceRows = 1 << 21;  // bounds the time between two polls

constexpr size_t kLeastStampedRows = 1 << 17;  // fewer rows' cells stay in the cache

constexpr double kWorkPerEntry = 2.5;
constexpr double kWorkPerKeptWord = 2;  // to write it to memory, and read it back

size_t padded_bins(const Binning& binning, Lane lane) {
  return round_up(lane.sheet ? lane.sheet->cells() : binning.columns[lane.column].bins(),
                  Histogram::kBinMultiple);
}

// Each thread starts on its own stretch of the tasks. Leaving the small ones last ends them evenly.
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
  const Search* search;
  const Panel* panel;
  Range columns;
  size_t pieces;
  size_t pieces_done = 0;
  std::mutex mutex = {};
  Found found = {};

  Unit(const Search* s, const Panel* p, Range c, size_t n)
      : search(s), panel(p), columns(c), pieces(n) {}
};

struct HistogramSearch::Plan {
  std::deque<Unit> units;
  std::vector<Piece> pieces;
  size_t work = 0;
};

HistogramSearch::HistogramSearch(Context& context, const BinTable& table, const RowParts& parts,
                                 int64_t least_rows)
    : context_(context),
      table_(table),
      by_row_(context, table, least_rows),
      parts_(parts),
      kernels_(context.kernels<HistogramKernels>()) {
  for (const Panel& panel : by_row_.panels()) {
    for (const Lane lane : panel.lanes) slot_words_ += 3 * padded_bins(table.binning(), lane);
  }
  for (const Sheet& sheet : by_row_.sheets().listed)
    slot_words_ += 3 * padded_bins(table.binning(), {kNone, &sheet});
  auto table_bytes = static_cast<int64_t>(2 * by_row_.bytes());
  context.communicator().maximum({&table_bytes, 1});  // all workers must plan alike
  const size_t pool = table.on_disk() ? table.cache().quarter()
                                      : std::clamp(static_cast<size_t>(table_bytes),
                                                   kLeastPoolBytes, kMostPoolBytes);
  slots_.resize(std::clamp<size_t>(pool / (slot_words_ * sizeof(int64_t) + 1), 4, kMostSlots));
  for (size_t worker = 0; worker < context.threads(); ++worker) {
    spaces_.push_back({{}, {}, {}, SplitSearch(context), {context, table.binning()}});
  }
}

void HistogramSearch::start_tree(std::span<const ColumnId> columns, RowCells cells) {
  cells_ = cells;
  stamps_ = cells.format == CellFormat::kNarrow && !table_.on_disk() &&
            table_.rows() >= kLeastStampedRows;
  tree_columns_ = BitSet(table_.binning().columns.size());
  for (const ColumnId id : columns) tree_columns_.insert(id);
  columns_.clear();
  panels_.clear();
  size_t words = 0;
  const auto add = [&](const Panel* panel, std::span<const Lane> lanes) {
    const auto is_used = [&](ColumnId id) { return tree_columns_.contains(id); };
    const size_t first = columns_.size();
    for (size_t place = 0; place < lanes.size(); ++place) {
      const Lane lane = lanes[place];
      if (lane.sheet ? std::ranges::none_of(lane.sheet->columns, is_used, &SheetColumn::id)
                     : !is_used(lane.column))
        continue;
      const bool categorical = !lane.sheet && table_.binning().columns[lane.column].categorical;
      columns_.push_back({lane, categorical, place * (panel && panel->wide ? 2 : 1), words,
                          padded_bins(table_.binning(), lane)});
      words += 3 * columns_.back().bins;
    }
    if (columns_.size() > first) panels_.push_back({panel, {first, columns_.size()}});
  };
  for (const Sheet& sheet : by_row_.sheets().listed) add(nullptr, std::array{Lane{kNone, &sheet}});
  for (const Panel& panel : by_row_.panels()) add(&panel, panel.lanes);
}

// Whether histograms are complete as soon as this worker has summed its rows, in one window.
bool HistogramSearch::is_at_once() const {
  return context_.communicator().size() == 1 && !table_.on_disk();
}

double HistogramSearch::work_per_row(const PanelColumns& some) const {
  return some.panel ? double(some.columns.size())
                    : kWorkPerEntry * columns_[some.columns.begin].sheet->entries_per_row;
}

int64_t HistogramSearch::least_kept_rows() const {
  if (!is_at_once() || columns_.empty()) return 0;
  double per_row = 0;
  for (const PanelColumns& some : panels_) per_row += work_per_row(some);
  return static_cast<int64_t>(kWorkPerKeptWord * double(words_of(places_of(kNone)).size()) /
                              per_row);
}

// In columns_: those of all the tree's columns, or of one.
Range HistogramSearch::places_of(ColumnId id) const {
  if (id == kNone) return {0, columns_.size()};
  const auto holds = [&](const Column& column) {
    return column.sheet ? std::ranges::count(column.sheet->columns, id, &SheetColumn::id) > 0
                        : column.column == id;
  };
  const auto place = static_cast<size_t>(std::ranges::find_if(columns_, holds) - columns_.begin());
  return {place, place + 1};
}

void HistogramSearch::read(std::span<const SlotId> slots, ColumnId only, HistogramVisit visit) {
  const size_t first = places_of(only).begin, count = places_of(only).size();
  context_.parallel_for(count, count * slots.size() * 500, [&](size_t index, size_t worker) {
    const Column& column = columns_[first + index];
    for (size_t place = 0; place < slots.size(); ++place) {
      const Histogram sums{slots_[slots[place]].data() + column.first_word, column.bins};
      if (!column.sheet) {
        visit(place, column.column, sums, worker);
        continue;
      }
      for (const SheetColumn& own : column.sheet->columns) {
        if (only == kNone ? !tree_columns_.contains(own.id) : own.id != only) continue;
        visit(place, own.id, spaces_[worker].sheets.expand(own, sums), worker);
      }
    }
  });
}

std::vector<Found> HistogramSearch::find_splits(std::span<const Search> searches) {
  return search(searches, places_of(kNone), context_.communicator().size() > 1);
}

void HistogramSearch::build(std::span<const Search> searches, ColumnId only) {
  search(searches, places_of(only), false);
}

std::vector<Found> HistogramSearch::search(std::span<const Search> searches, Range columns,
                                           bool by_owner) {
  std::vector<Found> found(searches.size());
  if (columns_.empty()) return found;
  const bool at_once = is_at_once();
  for (const Search& search : searches) {
    if (search.keeps || !at_once) slots_[search.slot].reserve(slot_words_);
  }
  if (!at_once) sum_rows(searches, columns);
  by_owner ? void(columns = sum_at_owners(searches)) : sum_everywhere(searches, columns);
  Plan work = plan(searches, columns, {0, at_once ? table_.blocks() : 0});
  for (const Unit& unit : work.units) {
    if (unit.pieces > 1) slots_[unit.search->slot].reserve(slot_words_);
  }
  const auto run = [&](const RowWindow& window) {
    context_.parallel_for(work.pieces.size(), work.work / 2, [&](size_t index, size_t worker) {
      const Piece& piece = work.pieces[index];
      Unit& unit = *piece.unit;
      Workspace& space = spaces_[worker];
      if (at_once && unit.pieces == 1 && !unit.search->keeps) {
        space.totals.reserve(words_of(unit.columns).size());
        build(piece, window, space.totals.data(), false, space);
        scan(unit, space.totals.data(), space);
      } else if (!at_once || build_share(piece, window, space)) {
        scan(unit, totals_of(*unit.search, unit.columns).data(), space);
      }
    });
  };
  at_once ? by_row_.for_each_window(tree_columns_, run) : run({});

  for (Unit& unit : work.units) {
    Found& best = found[static_cast<size_t>(unit.search - searches.data())];
    keep_better(best.own, unit.found.own);
    keep_better(best.sibling, unit.found.sibling);
  }
  if (by_owner) agree_on_splits(context_.communicator(), found);
  return found;
}

// Builds the histograms of this worker's rows.
void HistogramSearch::sum_rows(std::span<const Search> searches, Range columns) {
  BitSet wanted;
  for (const Column& column : std::span(columns_).subspan(columns.begin, columns.size())) {
    if (!column.sheet) wanted.insert(column.column);
  }
  by_row_.for_each_window(wanted, [&](const RowWindow& window) {
    const Plan work = plan(searches, columns, window.blocks);
    context_.parallel_for(work.pieces.size(), work.work / 2, [&](size_t index, size_t worker) {
      build_share(work.pieces[index], window, spaces_[worker]);
    });
  });
}

// Returns the columns that this worker owns. Each has about as many bins.
Range HistogramSearch::sum_at_owners(std::span<const Search> searches) {
  Communicator& workers = context_.communicator();
  const auto owned_by = [&](size_t owner) {
    const Range words = piece(words_of(places_of(kNone)), owner, workers.size());
    const auto place = [&](size_t word) {
      return size_t(std::ranges::lower_bound(columns_, word, {}, &Column::first_word) -
                    columns_.begin());
    };
    return Range{place(words.begin), place(words.end)};
  };
  workers.sum_at_owners([&](size_t owner) {
    Communicator::Stretches stretches;
    const Range columns = owned_by(owner);
    for (size_t i = 0; i < searches.size() && columns.size() > 0; ++i)
      stretches.push_back(totals_of(searches[i], columns));
    return stretches;
  });
  return owned_by(workers.rank());
}

void HistogramSearch::sum_everywhere(std::span<const Search> searches, Range columns) {
  if (context_.communicator().size() == 1) return;
  std::vector<int64_t> all;
  for (const Search& search : searches) {
    const auto own = totals_of(search, columns);
    all.insert(all.end(), own.begin(), own.end());
  }
  context_.communicator().sum(all);
  for (const int64_t* next = all.data(); const Search& search : searches) {
    const auto own = totals_of(search, columns);
    std::copy_n(std::exchange(next, next + own.size()), own.size(), own.begin());
  }
}

// Work that is more than a thread's share is divided: by blocks if the node has rows enough, and
// otherwise by columns, which costs each thread its own pass over the rows.
HistogramSearch::Plan HistogramSearch::plan(std::span<const Search> searches, Range wanted_columns,
                                            Range blocks) {
  const bool has_all = context_.communicator().size() == 1 && blocks.size() == table_.blocks();
  const auto rows_of = [&](const Search& search) {
    return has_all ? static_cast<size_t>(search.rows) : parts_.row_count(search.part, blocks);
  };
  const auto work_of = [&](size_t rows, const PanelColumns& some) {
    return static_cast<size_t>(double(rows) * work_per_row(some)) +
           words_of(some.columns).size() / 3 * kWorkPerBin;
  };
  std::vector<PanelColumns> panels;
  for (const auto [panel, all] : panels_) {
    const Range some{std::max(all.begin, wanted_columns.begin),
                     std::min(all.end, wanted_columns.end)};
    if (some.begin < some.end) panels.push_back({panel, some});
  }
  Plan plan;
  for (const Search& search : searches) {
    const size_t rows = rows_of(search);
    for (const PanelColumns& some : panels) plan.work += work_of(rows, some);
  }
  const size_t threads = context_.threads();
  const size_t share = std::max(ceil_div(plan.work, threads), kLeastTaskWork);

  for (const Search& search : searches) {
    const size_t rows = rows_of(search);
    for (const auto& [panel, columns] : panels) {
      const size_t work = work_of(rows, {panel, columns});
      const size_t wanted = threads == 1 ? 1 : ceil_div(4 * work, share);
      const size_t by_rows =
          std::max(std::min(wanted, rows / kLeastPieceRows), ceil_div(rows, kMostPieceRows));
      const size_t pieces = std::clamp<size_t>(by_rows, 1, std::max<size_t>(blocks.size(), 1));
      const size_t units = std::min(ceil_div(work / pieces * 3 / 2, share), columns.size());
      const size_t unit_count = std::clamp<size_t>(units, 1, threads);
      // Two threads must not stamp one row.
      if (search.part == 0 && unit_count > 1 && panel && stamp_offset_in(*panel) > 0)
        stamps_ = false;
      for (size_t u = 0; u < unit_count; ++u) {
        Unit& unit = plan.units.emplace_back(&search, panel, piece(columns, u, unit_count), pieces);
        for (size_t p = 0; p < pieces; ++p) {
          plan.pieces.push_back({&unit, piece(blocks, p, pieces), work / unit_count / pieces});
        }
      }
    }
  }
  if (searches.size() > 1) deal_largest_first(plan.pieces, threads);
  return plan;
}

Range HistogramSearch::words_of(Range columns) const {
  const Column& last = columns_[columns.end - 1];
  return {columns_[columns.begin].first_word, last.first_word + 3 * last.bins};
}

std::span<int64_t> HistogramSearch::totals_of(const Search& search, Range columns) {
  const Range words = words_of(columns);
  return slots_[search.slot].span().subspan(words.begin, words.size());
}

// Where a panel has room, summing the root stamps each row with its cell. Otherwise this is 0.
size_t HistogramSearch::stamp_offset_in(const Panel& panel) const {
  const bool fits = !panel.wide && panel.lanes.size() + sizeof(Stamp) <= panel.stride;
  return fits && stamps_ ? panel.stride - sizeof(Stamp) : 0;
}

// Writes or adds the histograms of the piece's rows to `totals`, which starts at its first column.
void HistogramSearch::build(const Piece& piece, const RowWindow& window, int64_t* totals, bool adds,
                            Workspace& space) const {
  const Unit& unit = *piece.unit;
  if (!unit.panel) return build_listed(piece, totals, space);
  const Panel& panel = *unit.panel;
  const Range words = words_of(unit.columns);
  const size_t count = unit.columns.size();
  if (panel.wide) {
    space.wide_cells.reserve(words.size() / 3 * 2);
    if (!adds) std::fill_n(totals, words.size(), 0);
  }
  HistogramTarget targets[kPanelBytes];
  for (size_t j = 0; j < count; ++j) {
    const Column& column = columns_[unit.columns.begin + j];
    const size_t word = column.first_word - words.begin;
    uint64_t* cells = panel.wide ? space.wide_cells.data() + word / 3 * 2 : nullptr;
    targets[j] = {column.panel_offset, {totals + word, column.bins}, cells};
  }

  space.chunk.reserve(1);
  RowChunk& chunk = space.chunk[0];
  bool first_chunk = !adds;
  const size_t stamp_offset = stamp_offset_in(panel);
  const bool is_root = unit.search->part == 0;
  chunk.stamp_offset = is_root ? 0 : stamp_offset;
  const auto add_chunk = [&] {
    panel.wide ? kernels_.add_wide_bins(chunk, cells_.format, targets, count)
               : kernels_.add_byte_bins(chunk, cells_.format, targets, count, first_chunk);
    if (is_root && stamp_offset > 0) kernels_.stamp(chunk, stamp_offset);
    first_chunk = false;
    chunk.count = 0;
  };
  for (size_t block = piece.blocks.begin; block < piece.blocks.end; ++block) {
    for (auto rows = parts_.rows(unit.search->part, block); !rows.empty();) {
      if (chunk.count == RowChunk::kCapacity) add_chunk();
      const size_t taken = std::min(rows.size(), RowChunk::kCapacity - chunk.count);
      kernels_.append(chunk, rows.data(), taken, cells_.from(table_.rows_of(block).begin),
                      window.panel(block, panel), panel.stride);
      rows = rows.subspan(taken);
    }
  }
  if (first_chunk || chunk.count > 0) add_chunk();
  for (size_t j = 0; panel.wide && j < count; ++j) {
    kernels_.flush(cells_.format, targets[j].cells, targets[j].histogram, false);
  }
}

void HistogramSearch::build_listed(const Piece& piece, int64_t* totals, Workspace& space) const {
  const Column& column = columns_[piece.unit->columns.begin];
  const PartId part = piece.unit->search->part;
  space.wide_cells.reserve(2 * column.bins);
  const HistogramTarget target{0, {totals, column.bins}, space.wide_cells.data()};
  const bool spills = piece.unit->search->rows >= kRowsPerFlush;
  if (spills) std::fill_n(totals, target.histogram.words(), 0);
  for (size_t block = piece.blocks.begin; block < piece.blocks.end; ++block) {
    const auto rows = parts_.rows(part, block);
    kernels_.add_lists(rows.data(), rows.size(),
                       {column.sheet->starts[block].data(), column.sheet->lists[block].data()},
                       cells_.from(table_.rows_of(block).begin), target, spills);
  }
  kernels_.flush(cells_.format, target.cells, target.histogram, !spills);
}

// Adds the piece to its unit's slot. Returns whether that completed the unit.
bool HistogramSearch::build_share(const Piece& piece, const RowWindow& window, Workspace& space) {
  Unit& unit = *piece.unit;
  const std::span<int64_t> totals = totals_of(*unit.search, unit.columns);
  const bool adds = window.blocks.begin > 0;
  if (unit.pieces == 1) {
    build(piece, window, totals.data(), adds, space);
    return true;
  }
  space.totals.reserve(totals.size());
  build(piece, window, space.totals.data(), false, space);
  const std::lock_guard lock(unit.mutex);
  if (unit.pieces_done == 0 && !adds) {
    std::copy_n(space.totals.data(), totals.size(), totals.begin());
  } else {
    kernels_.add(totals.data(), space.totals.data(), totals.size());
  }
  return ++unit.pieces_done == unit.pieces;
}

// Numeric histograms are kept cumulated. Subtraction preserves that, so a sibling's come free.
void HistogramSearch::scan(Unit& unit, int64_t* totals, Workspace& space) {
  const Search& search = *unit.search;
  for (size_t index = unit.columns.begin; index < unit.columns.end; ++index) {
    const Column& column = columns_[index];
    const auto improve = [&](Split& best, Histogram sums, const Scope* scope) {
      if (scope && column.sheet) {
        space.sheets.improve(best, *column.sheet, sums, tree_columns_, *scope, space.search);
      } else if (scope && scope->allows(column.column)) {
        space.search.improve(best, column.column, column.categorical, sums,
                             scope->rules_for(column.column));
      }
    };
    const Histogram own{totals + (column.first_word - words_of(unit.columns).begin), column.bins};
    if (column.sheet) {
      space.sheets.cumulate(*column.sheet, unit.panel != nullptr, own);
    } else if (!column.categorical) {
      kernels_.cumulate(own);
    }
    improve(unit.found.own, own, search.scope);
    if (search.sibling_slot == kNone) continue;
    const Histogram parent{slots_[search.sibling_slot].data() + column.first_word, column.bins};
    const Histogram sibling = search.keeps_sibling ? parent : own;
    kernels_.subtract(parent.totals, own.totals, sibling.totals, own.words());
    improve(unit.found.sibling, sibling, search.sibling_scope);
  }
}

}  // namespace sapwood
