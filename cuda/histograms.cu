#include <algorithm>

#include "histograms.cuh"

namespace sapwood::cuda {
namespace {

constexpr unsigned kThreads = 1024;
constexpr uint32_t kGroupColumns = Bins::kGroupColumns;
constexpr size_t kSharedBytes = 64 << 10;

// A flush takes about as long as summing this many rows.
constexpr uint32_t kFlushCost = 1024;

// A narrow cell's sum of gradients has 32 bits.
constexpr uint32_t kMostRowsPerFlush = (1u << (31 - kNarrowGradientBits)) - 1;

struct Target {
  RowList list;
  size_t start;  // the cost of the targets before it
  int64_t* slot;
  int64_t* sibling_slot;  // optional
};

// The work of summing each target's rows once for each of `layers`, divided evenly among blocks.
struct Schedule {
  const Target* targets;
  uint32_t count;
  size_t layer_cost, total_cost, block_cost;

  Grid grid() const { return {ceil_div(total_cost, block_cost), kThreads, kSharedBytes}; }

  // Calls visit(layer, target, first, end) for each range of a list that this block must sum.
  template <class Visit>
  __device__ void for_each(const Visit& visit) const {
    const size_t stop = smaller((blockIdx.x + 1) * block_cost, total_cost);
    for (size_t at = blockIdx.x * block_cost; at < stop;) {
      const size_t within = at % layer_cost;
      const Target& target = target_at(within);
      const auto first = static_cast<uint32_t>(within - target.start);
      const auto length = static_cast<uint32_t>(smaller<size_t>(
          stop - at, smaller(target.list.count + kFlushCost - first, kMostRowsPerFlush)));
      if (first < target.list.count) {
        visit(static_cast<uint32_t>(at / layer_cost), target, first,
              smaller(first + length, target.list.count));
      }
      at += length;
    }
  }

  __device__ const Target& target_at(size_t cost) const {
    uint32_t low = 0;
    for (uint32_t high = count - 1; low < high;) {
      const uint32_t middle = (low + high + 1) / 2;
      targets[middle].start <= cost ? low = middle : high = middle - 1;
    }
    return targets[low];
  }
};

// Shared memory adds 32 bits at a time, so a cell is two words. The low one counts rows in its last
// bits. When that count wraps, the thread that wrapped it corrects the totals in global memory.
constexpr int kCountBits = 10;
constexpr uint32_t kMostCount = (1 << kCountBits) - 1;

// A narrow cell's words are independent: the Hessian above the count, and the gradient.
struct NarrowCell {
  static constexpr bool kCarries = false;

  __device__ uint64_t pack(Sums row) const {
    return static_cast<uint64_t>(row.g) << 32 | static_cast<uint64_t>(row.h) << kCountBits | 1;
  }
  __device__ Sums unpack(uint64_t cell) const {
    const auto low = static_cast<uint32_t>(cell);
    return {static_cast<int64_t>(cell) >> 32, low >> kCountBits, low & kMostCount};
  }
  __device__ Sums lost_in_wrap() const { return {0, -1, kMostCount + 1}; }
};

// Any other cell is one 64-bit sum, which holds a whole table's. The wide format takes two passes.
struct LongCell {
  static constexpr bool kCarries = true;
  static_assert(kExactIntegerBits + kCountBits < 63);

  bool of_hessians, counts, has_unit_hessians;

  __device__ uint64_t pack(Sums row) const {
    return static_cast<uint64_t>(of_hessians ? row.h : row.g) << kCountBits | counts;
  }
  __device__ Sums unpack(uint64_t cell) const {
    return sums(static_cast<int64_t>(cell) >> kCountBits, cell & kMostCount);
  }
  __device__ Sums lost_in_wrap() const { return sums(-1, kMostCount + 1); }

  __device__ Sums sums(int64_t value, int64_t rows) const {
    return of_hessians ? Sums{0, value, rows} : Sums{value, has_unit_hessians ? rows : 0, rows};
  }
};

// A feature group's cells in shared memory. For each bin there are all the columns' low words, and
// then their high ones, so each column has a bank to itself.
template <class Cell>
struct GroupCells {
  static constexpr uint32_t kWordsPerBin = 2 * kGroupColumns;
  static_assert(kByteBins * kWordsPerBin * sizeof(uint32_t) == kSharedBytes);

  Cell cell;
  const Histograms::Group& group;
  int64_t* slot;

  // At each step a thread takes column `step ^ lane`, so a warp's atomics never conflict, whatever
  // the data.
  __device__ void add(RowId row, Sums sums) const {
    const uint8_t* bins = group.rows + size_t{row} * kGroupColumns;
    const uint4 near = __ldg(reinterpret_cast<const uint4*>(bins) + lane() / 16);
    const uint4 far = __ldg(reinterpret_cast<const uint4*>(bins) + (lane() / 16 ^ 1));
    const uint32_t words[] = {near.x, near.y, near.z, near.w, far.x, far.y, far.z, far.w};
    const auto swap_pairs = [&](uint32_t k) { return lane() & 8 ? words[k ^ 2] : words[k]; };
    const uint64_t term = cell.pack(sums);
    const auto low = static_cast<uint32_t>(term), high = static_cast<uint32_t>(term >> 32);

    uint32_t wrapped = 0, overflowed = 0;  // a bit for each step
#pragma unroll
    for (uint32_t step = 0; step < kGroupColumns; ++step) {
      const uint32_t word = lane() & 4 ? swap_pairs(step / 4 ^ 1) : swap_pairs(step / 4);
      // The cell's offset in bytes has the bin as its second byte, and 4 * column as its first.
      const uint32_t offset =
          __byte_perm(word, 4 * lane(), 0x5504 | (step ^ lane()) % 4 << 4) ^ 4 * step;
      auto* own = reinterpret_cast<uint32_t*>(shared<char>() + offset);
      const uint32_t before = atomicAdd(own, low);
      const bool carry = before > ~low;
      atomicAdd(own + kGroupColumns, Cell::kCarries ? high + carry : high);
      if ((before & kMostCount) == kMostCount) wrapped |= 1u << step;
      if (!Cell::kCarries && carry) overflowed |= 1u << step;
    }
    for (uint32_t steps = wrapped | overflowed; steps != 0; steps &= steps - 1) {
      const auto step = static_cast<uint32_t>(__ffs(static_cast<int>(steps)) - 1);
      Sums lost = wrapped >> step & 1 ? cell.lost_in_wrap() : Sums{};
      lost.h += int64_t{overflowed >> step & 1} << (32 - kCountBits);
      add_to_slot(step ^ lane(), bins[step ^ lane()], lost);
    }
  }

  // Leaves the cells at 0. A warp takes eight bins of four columns, which divides the cost between
  // bank conflicts and scattered atomics.
  __device__ void flush() const {
    constexpr uint32_t kRun = 8;
    const uint32_t column = threadIdx.x / kRun % kGroupColumns;
    for (uint32_t bin = threadIdx.x / (kRun * kGroupColumns) * kRun + threadIdx.x % kRun;
         bin < kByteBins; bin += kThreads / kGroupColumns) {
      uint32_t* own = shared<uint32_t>() + bin * kWordsPerBin + column;
      const uint64_t sum = uint64_t{own[kGroupColumns]} << 32 | own[0];
      if (sum == 0) continue;
      own[0] = own[kGroupColumns] = 0;
      add_to_slot(column, bin, cell.unpack(sum));
    }
  }

  __device__ void add_to_slot(uint32_t place, uint32_t bin, Sums sums) const {
    const HistogramColumn& column = group.columns[place];
    if (column.bins > 0) atomic_add(column.in(slot), bin, sums);
  }
};

template <class Cell>
__global__ void __launch_bounds__(kThreads)
    sum_groups(Schedule schedule, const Histograms::Group* groups, QuantizedGradients gradients) {
  for (uint32_t i = threadIdx.x; i < kSharedBytes / sizeof(uint4); i += kThreads)
    shared<uint4>()[i] = {0, 0, 0, 0};
  const CellFormat format = gradients.quantizer.format;
  const auto passes = static_cast<uint32_t>(words_in(format));
  schedule.for_each([&](uint32_t layer, const Target& target, uint32_t first, uint32_t end) {
    Cell cell{};
    if constexpr (Cell::kCarries)
      cell = {layer % passes == 1, layer % passes == 0, format == CellFormat::kUnitHessian};
    const GroupCells<Cell> cells{cell, groups[layer / passes], target.slot};
    assume_global(cells.slot);
    const RowList list = target.list;
    RowId next = list[smaller(first + threadIdx.x, end - 1)];
    __syncthreads();
    for (uint32_t i = first + threadIdx.x; i < end; i += kThreads) {
      const RowId row = next;
      next = list[smaller(i + kThreads, end - 1)];
      cells.add(row, gradients[row]);
    }
    __syncthreads();
    cells.flush();
  });
}

// A column of two-byte bins has as many in shared memory as fit, and adds the others to the slot.
__global__ void __launch_bounds__(kThreads)
    sum_wide_columns(Schedule schedule, const Histograms::WideColumn* columns,
                     QuantizedGradients gradients) {
  constexpr auto kSharedBins = static_cast<uint32_t>(kSharedBytes / SharedTotals::bytes_for(3));
  const bool has_unit_hessians = gradients.quantizer.format == CellFormat::kUnitHessian;
  schedule.for_each([&](uint32_t layer, const Target& target, uint32_t first, uint32_t end) {
    const Histograms::WideColumn column = columns[layer];
    const Histogram histogram = column.in(target.slot);
    assume_global(histogram.totals);
    const uint32_t held = smaller(column.bins, kSharedBins);
    const SharedTotals totals(3 * held);
    for (uint32_t i = first + threadIdx.x; i < end; i += kThreads) {
      const RowId row = target.list[i];
      const uint32_t bin = column.rows[row];
      Sums sums = gradients[row];
      if (has_unit_hessians) sums.h = 1;
      if (bin >= held) {
        atomic_add(histogram, bin, sums);
        continue;
      }
      totals.add(bin, sums.g), totals.add(held + bin, sums.h), totals.add(2 * held + bin, 1);
    }
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < 3 * held; i += kThreads)
      atomic_add(histogram.totals + i / held * column.bins + i % held, totals[i]);
    __syncthreads();
  });
}

// These two pass over the words of each target's slot, as if they were rows.
__global__ void clear(RowPass pass, const Target* targets) {
  int64_t* own = targets[pass.layer()].slot;
  pass.for_each([&](uint32_t word) { own[word] = 0; });
}

__global__ void subtract(RowPass pass, const Target* targets) {
  const Target target = targets[pass.layer()];
  if (!target.sibling_slot) return;
  pass.for_each([&](uint32_t word) { target.sibling_slot[word] -= target.slot[word]; });
}

size_t padded_bins(const BinnedColumn& column) {
  return round_up(column.bins(), Histogram::kBinMultiple);
}

}  // namespace

Histograms::Histograms(const Bins& bins, size_t most_slots) : bins_(bins) {
  for (const BinnedColumn& column : bins.binning().columns) {
    columns_.push_back({static_cast<ColumnId>(columns_.size()), static_cast<uint32_t>(slot_words_),
                        static_cast<uint32_t>(padded_bins(column)), column.categorical});
    slot_words_ += 3 * padded_bins(column);
  }
  if (slot_words_ > kMaxRows) fail("the table has too many columns for device='cuda'.");

  // The pool's size changes only how many histograms are rebuilt, never the tree.
  const size_t affordable = slots_within(std::min(kMaxPoolBytes, free_memory() / 4), slot_words_);
  slots_ = std::clamp(most_slots, kLeastSlots, affordable);
  pool_.resize(slots_ * slot_words_);
}

size_t Histograms::least_memory(const Binning& binning) {
  size_t bins = 0;
  for (const BinnedColumn& column : binning.columns) bins += padded_bins(column);
  return kLeastSlots * bins * sizeof(Sums);
}

void Histograms::start_tree(std::span<const ColumnId> columns,
                            const QuantizedGradients& gradients) {
  gradients_ = gradients;
  if (std::ranges::equal(columns, used_ids_)) return;
  used_ids_.assign(columns.begin(), columns.end());
  std::vector<HistogramColumn> all;
  std::vector<WideColumn> wide;
  std::vector<Group> groups;
  for (const ColumnId id : columns) {
    all.push_back(columns_[id]);
    const ColumnBins rows = bins_.column(id);
    if (rows.wide) {
      wide.push_back({columns_[id], rows});
      continue;
    }
    const size_t place = bins_.place_in_group(id);
    if (groups.empty() || groups.back().rows != rows.first - place)
      groups.push_back({rows.first - place, {}});
    groups.back().columns[place] = columns_[id];
  }
  used_columns_.assign(all);
  used_wide_columns_.assign(wide);
  used_groups_.assign(groups);
}

void Histograms::build(std::span<const NodeSearch> searches, RowPartitioner& partitioner) {
  const std::vector<RowList> lists = partitioner.list(searches);
  std::vector<Target> targets;
  size_t cost = 0;
  bool subtracts = false;
  for (size_t i = 0; i < searches.size(); ++i) {
    const SlotId sibling = searches[i].sibling_slot;
    targets.push_back(
        {lists[i], cost, slot(searches[i].slot), sibling == kNone ? nullptr : slot(sibling)});
    cost += lists[i].count + kFlushCost;
    subtracts |= sibling != kNone;
  }
  const Target* staged = stage(targets);
  const auto schedule = [&](size_t layers) {
    const size_t each = std::max<size_t>(ceil_div(layers * cost, multiprocessors_), 2 * kFlushCost);
    return Schedule{staged, static_cast<uint32_t>(targets.size()), cost, layers * cost, each};
  };
  const CellFormat format = gradients_.quantizer.format;
  const Schedule groups = schedule(used_groups_.size() * words_in(format));
  const Schedule wide = schedule(used_wide_columns_.size());
  const RowPass words(slot_words_, searches.size(), 4 * RowPass::kThreads);

  launch(clear, words.grid(), words, staged);
  launch(format == CellFormat::kNarrow ? &sum_groups<NarrowCell> : &sum_groups<LongCell>,
         groups.grid(), groups, used_groups_.data(), gradients_);
  launch(sum_wide_columns, wide.grid(), wide, used_wide_columns_.data(), gradients_);
  if (subtracts) launch(subtract, words.grid(), words, staged);
}

}  // namespace sapwood::cuda
