#include <algorithm>

#include "histograms.cuh"

namespace sapwood::cuda {
namespace {

using Slots = Histograms::Slots;

constexpr uint32_t kGroupColumns = 32;
constexpr uint32_t kRowWords = kGroupColumns / 4;
constexpr uint32_t kGroupCells = kGroupColumns * kByteBins;
constexpr size_t kGroupTotals = 3 * kGroupCells;
static_assert(SharedTotals::bytes_for(kGroupCells) <= 64 << 10, "all that an sm_75 block may have");

constexpr unsigned kThreads = 512;
constexpr uint32_t kRowsAtOnce = kThreads / kRowWords;
constexpr uint32_t kRowsInFlight = 4;  // for each thread, so that their loads overlap

__global__ void fill_groups(RowPass pass, const uint8_t* const* columns, uint32_t column_count,
                            uint32_t* groups) {
  const uint32_t group = pass.layer() / kRowWords, word = pass.layer() % kRowWords;
  pass.for_each([&](RowId row) {
    uint32_t bins = 0;
    for (uint32_t byte = 0; byte < 4; ++byte) {
      const uint32_t place = 4 * pass.layer() + byte;
      if (place < column_count) bins |= uint32_t{columns[place][row]} << 8 * byte;
    }
    groups[(size_t{group} * pass.rows + row) * kRowWords + word] = bins;
  });
}

// The sums in one word of a cell. A wide cell's two words are independent of each other.
__device__ Sums sums_in(uint64_t value, uint32_t word, CellFormat format) {
  const uint64_t cell[2] = {word == 0 ? value : 0, word == 0 ? 0 : value};
  return format == CellFormat::kNarrow ? unpack<CellFormat::kNarrow>(cell)
         : format == CellFormat::kWide ? unpack<CellFormat::kWide>(cell)
                                       : unpack<CellFormat::kUnitHessian>(cell);
}

// A block takes one chunk, one feature group and one word of the cells. Eight threads share a row,
// four columns each. A warp's four rows start on different bytes, so no two lanes share a column.
__global__ void __launch_bounds__(kThreads)
    sum_groups(Chunks chunks, const Slots* slots, const Histograms::UsedGroup* groups,
               uint32_t group_count, RowCells source) {
  const auto words = static_cast<uint32_t>(words_in(source.format));
  const uint32_t word = blockIdx.x % words;
  const Histograms::UsedGroup group = groups[blockIdx.x / words % group_count];
  const Chunks::Chunk chunk = chunks[blockIdx.x / words / group_count];
  const SharedTotals cells(kGroupCells);

  const uint32_t quad = threadIdx.x % kRowWords, start = threadIdx.x / kRowWords;
  const uint32_t used = group.columns >> 4 * quad & 0xf;
  for (uint32_t first = start; used != 0 && first < chunk.count;
       first += kRowsAtOnce * kRowsInFlight) {
    uint32_t bins[kRowsInFlight];
    uint64_t terms[kRowsInFlight];
    for (uint32_t k = 0; k < kRowsInFlight; ++k) {
      const size_t row = chunk.rows[smaller(first + k * kRowsAtOnce, chunk.count - 1)];
      bins[k] = group.rows[row * kRowWords + quad];
      terms[k] = source.cells[row * words + word];
    }
    for (uint32_t k = 0; k < kRowsInFlight; ++k) {
      for (uint32_t step = 0; step < 4; ++step) {
        const uint32_t byte = (start + step) % 4, bin = bins[k] >> 8 * byte & 0xff;
        if (first + k * kRowsAtOnce < chunk.count && (used >> byte & 1)) {
          cells.add(bin * kGroupColumns + 4 * quad + byte, terms[k]);
        }
      }
    }
  }
  __syncthreads();

  const Totals totals{group.totals + slots[chunk.list].own, kGroupCells, 1, kGroupCells};
  assume_global(totals.first);
  for (uint32_t cell = threadIdx.x; cell < kGroupCells; cell += kThreads) {
    if (const uint64_t value = cells[cell]) totals.add(cell, sums_in(value, word, source.format));
  }
}

__global__ void sum_wide_columns(Chunks chunks, const Slots* slots, const HistogramColumn* columns,
                                 uint32_t column_count, RowCells source) {
  const HistogramColumn column = columns[blockIdx.x % column_count];
  const Chunks::Chunk chunk = chunks[blockIdx.x / column_count];
  const Totals totals = column.in(slots[chunk.list].own);
  assume_global(totals.first);
  const size_t words = words_in(source.format);
  for (uint32_t i = threadIdx.x; i < chunk.count; i += blockDim.x) {
    const RowId row = chunk.rows[i];
    const BinId bin = reinterpret_cast<const BinId*>(column.bins)[row];
    for (uint32_t word = 0; word < words; ++word) {
      totals.add(bin, sums_in(source.cells[row * words + word], word, source.format));
    }
  }
}

// These two pass over the words of each search's slot, as if they were rows.
__global__ void clear(RowPass pass, const Slots* slots, int64_t* pool) {
  int64_t* own = pool + slots[pass.layer()].own;
  pass.for_each([&](uint32_t word) { own[word] = 0; });
}

__global__ void subtract(RowPass pass, const Slots* slots, int64_t* pool) {
  const Slots pair = slots[pass.layer()];
  if (!pair.has_sibling) return;
  pass.for_each([&](uint32_t word) { pool[pair.sibling + word] -= pool[pair.own + word]; });
}

}  // namespace

Histograms::Histograms(const Bins& bins) : rows_(bins.rows()) {
  const std::vector<BinnedColumn>& binned = bins.binning().columns;
  std::vector<const uint8_t*> narrow;
  for (ColumnId id = 0; id < binned.size(); ++id) {
    place_of_column_.push_back(binned[id].wide() ? kNone : narrow.size());
    if (binned[id].wide()) {
      slot_words_ += 3 * binned[id].bins();
    } else {
      narrow.push_back(bins.column(id).first);
    }
  }
  const size_t groups = ceil_div(narrow.size(), kGroupColumns);
  groups_.resize(groups * rows_ * kRowWords);
  const DeviceArray<const uint8_t*> sources(narrow);
  const RowPass pass(rows_, groups * kRowWords);
  launch(fill_groups, pass.grid(), pass, sources.data(), static_cast<uint32_t>(narrow.size()),
         groups_.data());

  // The pool's size changes only how many histograms are rebuilt, never the tree.
  slot_words_ += groups * kGroupTotals;
  if (slot_words_ > kMaxRows) fail("the table has too many columns for device='cuda'.");
  const size_t pool_bytes = std::min(kMaxPoolBytes, free_memory() / 4);
  slots_ = slots_within(pool_bytes, slot_words_);
  pool_.resize(slots_ * slot_words_);

  int64_t* next_wide = pool_.data() + groups * kGroupTotals;
  for (ColumnId id = 0; id < binned.size(); ++id) {
    const auto count = static_cast<uint32_t>(binned[id].bins());
    const size_t place = place_of_column_[id];
    const Totals totals =
        place == kNone
            ? Totals{std::exchange(next_wide, next_wide + 3 * count), count, 1, count}
            : Totals{pool_.data() + place / kGroupColumns * kGroupTotals + place % kGroupColumns,
                     count, kGroupColumns, kGroupCells};
    columns_.push_back({id, binned[id].categorical, bins.column(id).first, totals});
  }
  wait();  // for `sources`
}

void Histograms::start_tree(std::span<const ColumnId> columns, RowCells cells) {
  cells_ = cells;
  used_ids_.assign(columns.begin(), columns.end());
  std::vector<HistogramColumn> all, wide;
  std::vector<UsedGroup> groups;
  for (const ColumnId id : columns) {
    all.push_back(columns_[id]);
    const size_t place = place_of_column_[id], group = place / kGroupColumns;
    if (place == kNone) {
      wide.push_back(columns_[id]);
      continue;
    }
    int64_t* totals = pool_.data() + group * kGroupTotals;
    if (groups.empty() || groups.back().totals != totals) {
      groups.push_back({groups_.data() + group * rows_ * kRowWords, totals, 0});
    }
    groups.back().columns |= 1u << place % kGroupColumns;
  }
  used_columns_.assign(all);
  used_wide_columns_.assign(wide);
  used_groups_.assign(groups);
}

void Histograms::build(std::span<const NodeSearch> searches, const RowPartitioner& partitioner) {
  std::vector<RowList> lists;
  std::vector<Slots> targets;
  for (const NodeSearch& search : searches) {
    lists.push_back(partitioner[search.partition]);
    targets.push_back(
        {offset_of(search.slot), offset_of(search.sibling_slot), search.sibling_slot != kNone});
  }
  const Chunks chunks(lists, kRowsPerFlush, lists_);
  const Slots* slots = targets_.assign(targets);
  const RowPass words(slot_words_, searches.size());
  const auto groups = static_cast<uint32_t>(used_groups_.size());
  const auto wide = static_cast<uint32_t>(used_wide_columns_.size());

  launch(clear, words.grid(), words, slots, pool_.data());
  launch(sum_groups,
         {size_t{chunks.count} * groups * words_in(cells_.format), kThreads,
          SharedTotals::bytes_for(kGroupCells)},
         chunks, slots, used_groups_.data(), groups, cells_);
  launch(sum_wide_columns, {size_t{chunks.count} * wide, kThreads}, chunks, slots,
         used_wide_columns_.data(), wide, cells_);
  launch(subtract, words.grid(), words, slots, pool_.data());
}

void Histograms::read(std::span<const SlotId> slots, ColumnId only, HistogramVisit visit) const {
  std::vector<int64_t> slot, words;
  for (size_t place = 0; place < slots.size(); ++place) {
    pool_.read({offset_of(slots[place]), offset_of(slots[place] + 1)}, slot);
    for (const ColumnId id : only == kNone ? column_ids() : std::span(&only, 1)) {
      const Totals& totals = columns_[id].totals;
      const Totals copy{slot.data() + (totals.first - pool_.data()), totals.bins, totals.bin_stride,
                        totals.field_stride};
      const size_t bins = round_up(totals.bins, Histogram::kBinMultiple);
      words.resize(3 * bins);
      const Histogram own{words.data(), bins};
      for (uint32_t bin = 0; bin < bins; ++bin) {
        const Sums earlier = bin > 0 && !columns_[id].categorical ? own.at(bin - 1) : Sums{};
        own.set(bin, bin < totals.bins ? earlier + copy.at(bin) : earlier);
      }
      visit(place, id, own, 0);
    }
  }
}

}  // namespace sapwood::cuda
