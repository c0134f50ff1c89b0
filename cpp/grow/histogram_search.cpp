#include "grow/histogram_search.hpp"

#include <algorithm>
#include <deque>
#include <mutex>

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

size_t padded_bins(const BinnedColumn& column) {
  return round_up(column.bins(), Histogram::kBinMultiple);
}

// Keeps the better split, or on a tie the one from the earlier column.
void keep_better(Split& best, Split& other) {
  if (other.score > best.score || (other.score == best.score && other.column < best.column)) {
    best = std::move(other);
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

HistogramSearch::HistogramSearch(Context& context, const BinTable& table, const RowParts& parts)
    : context_(context),
      table_(table),
      parts_(parts),
      kernels_(context.kernels<HistogramKernels>()) {
  for (const BinnedColumn& column : table.binning().columns) slot_words_ += 3 * padded_bins(column);
  auto table_bytes = static_cast<int64_t>(table.bytes());
  context.communicator().maximum({&table_bytes, 1});  // all workers must plan alike
  const size_t pool = std::clamp(static_cast<size_t>(table_bytes), kLeastPoolBytes, kMostPoolBytes);
  slots_.resize(std::clamp<size_t>(pool / (slot_words_ * sizeof(int64_t) + 1), 4, kMostSlots));
  for (size_t worker = 0; worker < context.threads(); ++worker) {
    spaces_.push_back({{}, {}, {}, SplitSearch(context)});
  }
}

void HistogramSearch::start_tree(std::span<const ColumnId> columns, RowCells cells,
                                 const SplitRules& rules) {
  cells_ = cells;
  rules_ = rules;
  columns_.clear();
  panels_.clear();
  size_t words = 0;
  for (const Panel& panel : table_.panels()) {
    const size_t first = columns_.size();
    for (size_t place = 0; place < panel.columns.size(); ++place) {
      const ColumnId id = panel.columns[place];
      if (!std::binary_search(columns.begin(), columns.end(), id)) continue;
      const BinnedColumn& column = table_.binning().columns[id];
      columns_.push_back(
          {id, column.categorical, place * (panel.wide ? 2 : 1), words, padded_bins(column)});
      words += 3 * padded_bins(column);
    }
    if (columns_.size() > first) panels_.push_back({&panel, {first, columns_.size()}});
  }
}

std::vector<Found> HistogramSearch::find_splits(std::span<const Search> searches) {
  std::vector<Found> found(searches.size());
  if (columns_.empty()) return found;
  for (const Search& search : searches) slots_[search.slot].reserve(slot_words_);

  Plan work = plan(searches);
  const bool alone = context_.communicator().size() == 1;
  context_.parallel_for(work.pieces.size(), work.work / 2, [&](size_t index, size_t worker) {
    const Piece& piece = work.pieces[index];
    if (build_share(piece, spaces_[worker]) && alone) scan(*piece.unit, spaces_[worker]);
  });
  if (!alone) {
    sum_over_workers(searches);
    context_.parallel_for(work.units.size(), work.work / 2, [&](size_t index, size_t worker) {
      scan(work.units[index], spaces_[worker]);
    });
  }

  for (Unit& unit : work.units) {
    Found& best = found[static_cast<size_t>(unit.search - searches.data())];
    keep_better(best.own, unit.found.own);
    keep_better(best.sibling, unit.found.sibling);
  }
  return found;
}

// Work that is more than a thread's share is divided: by blocks if the node has rows enough, and
// otherwise by columns, which costs each thread its own pass over the rows.
HistogramSearch::Plan HistogramSearch::plan(std::span<const Search> searches) const {
  const size_t workers = context_.communicator().size();
  const auto rows_of = [&](const Search& search) {
    return workers == 1 ? static_cast<size_t>(search.rows) : parts_.row_count(search.part);
  };
  const auto work_of = [&](size_t rows, Range columns) {
    return rows * columns.size() + words_of(columns).size() / 3 * kWorkPerBin;
  };
  Plan plan;
  for (const Search& search : searches) plan.work += work_of(rows_of(search), {0, columns_.size()});
  const size_t threads = context_.threads();
  const size_t share = std::max(ceil_div(plan.work, threads), kLeastTaskWork);

  for (const Search& search : searches) {
    const size_t rows = rows_of(search);
    for (const auto& [panel, columns] : panels_) {
      const size_t work = work_of(rows, columns);
      const size_t wanted = threads == 1 ? 1 : ceil_div(4 * work, share);
      const size_t by_rows =
          std::max(std::min(wanted, rows / kLeastPieceRows), ceil_div(rows, kMostPieceRows));
      const size_t pieces = std::clamp<size_t>(by_rows, 1, std::max<size_t>(table_.blocks(), 1));
      const size_t units = std::min(ceil_div(work / pieces * 3 / 2, share), columns.size());
      const size_t unit_count = std::clamp<size_t>(units, 1, threads);
      for (size_t u = 0; u < unit_count; ++u) {
        Unit& unit = plan.units.emplace_back(&search, panel, piece(columns, u, unit_count), pieces);
        for (size_t p = 0; p < pieces; ++p) {
          plan.pieces.push_back({&unit, piece({0, table_.blocks()}, p, pieces)});
        }
      }
    }
  }
  return plan;
}

Range HistogramSearch::words_of(Range columns) const {
  const Column& last = columns_[columns.end - 1];
  return {columns_[columns.begin].first_word, last.first_word + 3 * last.bins};
}

// Writes the histograms of the piece's rows to `totals`, which starts at its first column.
void HistogramSearch::build(const Piece& piece, int64_t* totals, Workspace& space) const {
  const Unit& unit = *piece.unit;
  const Panel& panel = *unit.panel;
  const Range words = words_of(unit.columns);
  const size_t count = unit.columns.size();
  if (panel.wide) {
    space.wide_cells.reserve(words.size() / 3 * 2);
    std::fill_n(totals, words.size(), 0);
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
  bool first_chunk = true;
  const auto add_chunk = [&] {
    panel.wide ? kernels_.add_wide_bins(chunk, cells_, targets, count)
               : kernels_.add_byte_bins(chunk, cells_, targets, count, first_chunk);
    first_chunk = false;
    chunk.count = 0;
  };
  for (size_t block = piece.blocks.begin; block < piece.blocks.end; ++block) {
    for (auto rows = parts_.rows(unit.search->part, block); !rows.empty();) {
      if (chunk.count == RowChunk::kCapacity) add_chunk();
      const size_t taken = std::min(rows.size(), RowChunk::kCapacity - chunk.count);
      kernels_.append(chunk, rows.data(), taken, static_cast<RowId>(table_.rows_of(block).begin),
                      table_.panel(block, panel), panel.stride);
      rows = rows.subspan(taken);
    }
  }
  add_chunk();
  for (size_t j = 0; panel.wide && j < count; ++j) {
    kernels_.flush(cells_.format, targets[j].cells, targets[j].histogram, false);
  }
}

// Adds the piece to its unit's slot. Returns whether that completed the unit.
bool HistogramSearch::build_share(const Piece& piece, Workspace& space) {
  Unit& unit = *piece.unit;
  const Range words = words_of(unit.columns);
  int64_t* totals = slots_[unit.search->slot].data() + words.begin;
  if (unit.pieces == 1) {
    build(piece, totals, space);
    return true;
  }
  space.totals.reserve(words.size());
  build(piece, space.totals.data(), space);
  const std::lock_guard lock(unit.mutex);
  if (unit.pieces_done == 0) {
    std::copy_n(space.totals.data(), words.size(), totals);
  } else {
    kernels_.add(totals, space.totals.data(), words.size());
  }
  return ++unit.pieces_done == unit.pieces;
}

void HistogramSearch::sum_over_workers(std::span<const Search> searches) {
  const size_t words = words_of({0, columns_.size()}).size();
  std::vector<int64_t> message(searches.size() * words);
  for (size_t i = 0; i < searches.size(); ++i) {
    std::copy_n(slots_[searches[i].slot].data(), words, &message[i * words]);
  }
  context_.communicator().sum(message);
  for (size_t i = 0; i < searches.size(); ++i) {
    std::copy_n(&message[i * words], words, slots_[searches[i].slot].data());
  }
}

// Numeric histograms are kept cumulated. Subtraction preserves that, so a sibling's come free.
void HistogramSearch::scan(Unit& unit, Workspace& space) {
  const Search& search = *unit.search;
  for (size_t index = unit.columns.begin; index < unit.columns.end; ++index) {
    const Column& column = columns_[index];
    const Histogram own{slots_[search.slot].data() + column.first_word, column.bins};
    if (!column.categorical) kernels_.cumulate(own);
    if (search.scanned) {
      space.search.improve(unit.found.own, column.id, column.categorical, own, rules_);
    }
    if (search.sibling_slot == kNone) continue;
    const Histogram sibling{slots_[search.sibling_slot].data() + column.first_word, column.bins};
    kernels_.subtract(sibling.totals, own.totals, own.words());
    space.search.improve(unit.found.sibling, column.id, column.categorical, sibling, rules_);
  }
}

}  // namespace sapwood
