#include "kernels/histogram.hpp"

#include "base/read_ahead.hpp"

namespace sapwood {
namespace {

// GCC and Clang let a vector alias its own element type.
using WideCell = uint64_t __attribute__((vector_size(16)));

constexpr size_t kTileBins = 256;
constexpr size_t kNearLookAhead = 8;  // prefetch distance from L2 to L1

// One-word tiles stop short of filling the cache, to leave room for the rows that stream through.
template <class Cell>
constexpr size_t kTileColumns = sizeof(Cell) == 8 ? 14 : 8;
static_assert(kTileColumns<WideCell> * kTileBins * 2 <= RowChunk::kTileWords);
static_assert(kTileColumns<uint64_t> * kTileBins <= RowChunk::kTileWords);

SAPWOOD_INLINE void fetch_far(const void* address) { __builtin_prefetch(address, 0, 2); }

// A separate tight loop keeps many cache misses in flight. Loading the cells in the loop that reads
// the bins took twice as long.
template <class Cell>
void gather_cells(const LocalRow* rows, size_t count, const uint64_t* source, uint64_t* out) {
  const auto* cells = reinterpret_cast<const Cell*>(source);
  if (count > 0 && size_t{rows[count - 1]} - rows[0] == count - 1) {
    __builtin_memcpy(out, cells + rows[0], count * sizeof(Cell));
    return;
  }
#pragma GCC unroll 8
  for (size_t i = 0; i < count; ++i) reinterpret_cast<Cell*>(out)[i] = cells[rows[i]];
}

void append(RowChunk& chunk, const LocalRow* rows, size_t count, RowCells source, uint8_t* group,
            size_t stride) {
  uint8_t** __restrict bins = chunk.bins + chunk.count;
  const int shift = __builtin_ctzll(stride);
  for (size_t i = 0; i < count; ++i) bins[i] = group + (uint32_t{rows[i]} << shift);
  if (chunk.inlined_offset == 0) {
    (source.format == CellFormat::kWide
         ? gather_cells<WideCell>
         : gather_cells<uint64_t>)(rows, count, source.cells,
                                   chunk.gradients + chunk.count * words_in(source.format));
  }
  chunk.count += count;
}

void inline_gradients(const RowChunk& chunk, size_t offset) {
  InlinedGradient inlined[RowChunk::kCapacity];
  for (size_t i = 0; i < chunk.count; ++i) {
    const Sums own = unpack<CellFormat::kNarrow>(chunk.gradients + i);
    inlined[i] = {static_cast<std::int16_t>(own.g), static_cast<uint16_t>(own.h)};
  }
  for_each_read_ahead(chunk.bins, chunk.count, [&](size_t i, uint8_t* bins) {
    __builtin_memcpy(bins + offset, inlined + i, sizeof(InlinedGradient));
  });
}

// Calls add(read(bins), cell) for each row. A group of rows is read before any of it is added. The
// first pass over a chunk takes the cache misses.
template <class Cell, bool First, size_t Group, class Read, class Add>
SAPWOOD_INLINE void for_each_row(RowChunk& chunk, const Read& read, const Add& add) {
  const auto* cells = reinterpret_cast<const Cell*>(chunk.gradients);
  const size_t count = chunk.count,
               inlined_offset = First && sizeof(Cell) == 8 ? chunk.inlined_offset : 0;
  const auto cell_of = [&](size_t i) {
    if (inlined_offset == 0) return cells[i];
    InlinedGradient own;
    __builtin_memcpy(&own, chunk.bins[i] + inlined_offset, sizeof own);
    pack<CellFormat::kNarrow>({own.g, own.h, 1}, chunk.gradients + i);
    return cells[i];
  };
  if constexpr (First) {
    for (size_t i = 0; i < RowChunk::kLookAhead; ++i) chunk.bins[count + i] = chunk.bins[0];
    for (size_t i = 0; i < smaller(count, RowChunk::kLookAhead); ++i) fetch_far(chunk.bins[i]);
  }
  size_t i = 0;
  for (; i + Group <= count; i += Group) {
    decltype(read(nullptr)) bins[Group];
    Cell own[Group];
#pragma GCC unroll 8
    for (size_t k = 0; k < Group; ++k) {
      if constexpr (First) fetch_far(chunk.bins[i + k + RowChunk::kLookAhead]);
      __builtin_prefetch(chunk.bins[i + k + kNearLookAhead]);
      bins[k] = read(chunk.bins[i + k]);
      own[k] = cell_of(i + k);
    }
#pragma GCC unroll 8
    for (size_t k = 0; k < Group; ++k) add(bins[k], own[k]);
  }
  for (; Group > 1 && i < count; ++i) add(read(chunk.bins[i]), cell_of(i));
}

// Sums a tile of `columns` columns, at most Width. Each width has its own unrolled loop.
template <class Cell, bool First, size_t Width = kTileColumns<Cell>>
void add_tile(RowChunk& chunk, const size_t* places, size_t columns) {
  if constexpr (Width > 1) {
    if (columns < Width) return add_tile<Cell, First, Width - 1>(chunk, places, columns);
  }
  auto* cells = reinterpret_cast<Cell*>(chunk.tile);
  size_t offsets[Width];
  for (size_t j = 0; j < Width; ++j) offsets[j] = places[j];
  if (offsets[Width - 1] - offsets[0] != Width - 1) {
    return for_each_row<Cell, First, 1>(
        chunk, [](const uint8_t* bins) { return bins; },
        [&](const uint8_t* bins, Cell cell) {
#pragma GCC unroll 16
          for (size_t j = 0; j < Width; ++j) cells[j * kTileBins + bins[offsets[j]]] += cell;
        });
  }
  // The bins of adjacent columns are read four at a time.
  constexpr size_t kWords = ceil_div(Width, 4);
  struct Words {
    uint32_t of[kWords];
  };
  for_each_row<Cell, First, 4 / kWords>(
      chunk,
      [&](const uint8_t* bins) {
        Words words;
        for (size_t k = 0; k < kWords; ++k)
          __builtin_memcpy(words.of + k, bins + offsets[0] + 4 * k, 4);
        return words;
      },
      [&](const Words& words, Cell cell) {
#pragma GCC unroll 16
        for (size_t j = 0; j < Width; ++j)
          (cells + j * kTileBins)[size_t{words.of[j / 4]} >> j % 4 * 8 & 255] += cell;
      });
}

template <CellFormat Format, bool Replace>
void flush_cells(uint64_t* __restrict cells, int64_t* __restrict g, int64_t* __restrict h,
                 int64_t* __restrict rows, size_t bins) {
  for (size_t bin = 0; bin < bins; ++bin) {
    const Sums sums = unpack<Format>(cells + bin * words_in(Format));
    g[bin] = (Replace ? 0 : g[bin]) + sums.g;
    h[bin] = (Replace ? 0 : h[bin]) + sums.h;
    rows[bin] = (Replace ? 0 : rows[bin]) + sums.rows;
    pack<Format>({}, cells + bin * words_in(Format));
  }
}

template <bool Replace>
void flush_any(CellFormat format, uint64_t* cells, Histogram to) {
  const auto kernel = format == CellFormat::kNarrow ? flush_cells<CellFormat::kNarrow, Replace>
                      : format == CellFormat::kWide
                          ? flush_cells<CellFormat::kWide, Replace>
                          : flush_cells<CellFormat::kUnitHessian, Replace>;
  kernel(cells, to.g(), to.h(), to.rows(), to.bins);
}

void flush(CellFormat format, uint64_t* cells, Histogram histogram, bool replace) {
  (replace ? flush_any<true> : flush_any<false>)(format, cells, histogram);
}

// A chunk's prefix sums fit the cells, where they take one addition a bin and not three.
template <class Cell>
void flush_column(CellFormat format, Cell* cells, const HistogramTarget& target, bool replace) {
  if (target.cumulates) {
    Cell sum{};
    const size_t bins = target.histogram.bins;
#pragma GCC unroll 8
    for (size_t bin = 0; bin < bins; ++bin) cells[bin] = sum += cells[bin];
  }
  flush(format, reinterpret_cast<uint64_t*>(cells), target.histogram, replace);
}

// Flushes a byte's joint histogram to each of its packed columns, and leaves the cells at 0. Once
// the higher digits have been summed out, each of a column's bins is a run of `step` cells.
template <class Cell>
void flush_joint(CellFormat format, Cell* joint, const HistogramTarget* target,
                 const HistogramTarget* end, bool replace) {
  size_t size = target->digit.joint_bins;
  for (; target != end; ++target) {
    const size_t step = target->digit.step, bins = target->digit.bins, span = step * bins;
    for (; size > span; size -= span) {
      Cell* __restrict last = joint + size - span;
      for (size_t i = 0; i < span; ++i) joint[i] += last[i], last[i] = Cell{};
    }
    Cell marginal[kTileBins];
    for (size_t bin = 0; bin < bins; ++bin) {
      Cell sum{};
      for (size_t i = 0; i < step; ++i) sum += joint[bin * step + i];
      marginal[bin] = sum;
    }
    for (size_t bin = bins; bin < target->histogram.bins; ++bin) marginal[bin] = Cell{};
    flush_column(format, marginal, *target, replace);
  }
  for (size_t i = 0; i < size; ++i) joint[i] = Cell{};
}

template <class Cell>
void add_tiles(RowChunk& chunk, CellFormat format, const HistogramTarget* targets, size_t columns,
               bool replace) {
  size_t offsets[kGroupRowBytes], firsts[kGroupRowBytes + 1], bytes = 0;
  for (size_t j = 0; j < columns; ++j) {
    if (j == 0 || targets[j].offset != targets[j - 1].offset)
      firsts[bytes] = j, offsets[bytes++] = targets[j].offset;
  }
  firsts[bytes] = columns;
  const size_t tiles = ceil_div(bytes, kTileColumns<Cell>);
  for (size_t tile = 0, done = 0; tile < tiles; ++tile) {
    const size_t width = (bytes - done) / (tiles - tile);
    (tile == 0 ? add_tile<Cell, true> : add_tile<Cell, false>)(chunk, offsets + done, width);
    for (size_t j = 0; j < width; ++j, ++done) {
      Cell* cells = reinterpret_cast<Cell*>(chunk.tile) + j * kTileBins;
      const HistogramTarget *first = targets + firsts[done], *end = targets + firsts[done + 1];
      first->digit.joint_bins == 0 ? flush_column(format, cells, *first, replace)
                                   : flush_joint(format, cells, first, end, replace);
    }
  }
}

void add_byte_bins(RowChunk& chunk, CellFormat format, const HistogramTarget* targets,
                   size_t columns, bool replace) {
  const auto kernel = format == CellFormat::kWide ? add_tiles<WideCell> : add_tiles<uint64_t>;
  kernel(chunk, format, targets, columns, replace);
}

template <class Cell, CellFormat Format, bool Spills>
SAPWOOD_INLINE void add_to_bin(const HistogramTarget& target, size_t bin, Cell cell) {
  uint64_t* words = target.cells + bin * words_in(Format);
  *reinterpret_cast<Cell*>(words) += cell;
  if (Spills && (words[0] & kRowsPerFlush) == kRowsPerFlush) [[unlikely]] {
    target.histogram.add(bin, unpack<Format>(words));
    pack<Format>({}, words);
  }
}

template <class Cell, CellFormat Format>
void add_spilling(RowChunk& chunk, const HistogramTarget* targets, size_t columns) {
  for (size_t j = 0; j < columns; ++j) {
    const HistogramTarget target = targets[j];
    const auto read = [&](const uint8_t* bins) {
      BinId bin;
      __builtin_memcpy(&bin, bins + target.offset, sizeof bin);
      return size_t{bin};
    };
    const auto add = [&](size_t bin, Cell cell) {
      add_to_bin<Cell, Format, true>(target, bin, cell);
    };
    j == 0 ? for_each_row<Cell, true, 4>(chunk, read, add)
           : for_each_row<Cell, false, 4>(chunk, read, add);
  }
}

void add_wide_bins(RowChunk& chunk, CellFormat format, const HistogramTarget* targets,
                   size_t columns) {
  const auto kernel = format == CellFormat::kNarrow ? add_spilling<uint64_t, CellFormat::kNarrow>
                      : format == CellFormat::kWide
                          ? add_spilling<WideCell, CellFormat::kWide>
                          : add_spilling<uint64_t, CellFormat::kUnitHessian>;
  kernel(chunk, targets, columns);
}

template <class Cell, CellFormat Format, bool Spills>
void add_listed(const LocalRow* rows, size_t count, BinLists lists, const uint64_t* source,
                const HistogramTarget target) {
  constexpr size_t kAhead = 6;
  const auto* cells = reinterpret_cast<const Cell*>(source);
  for (size_t i = 0; i < count; ++i) {
    if (i + 2 * kAhead < count) {
      __builtin_prefetch(lists.starts + rows[i + 2 * kAhead]);
      __builtin_prefetch(cells + rows[i + kAhead]);
      __builtin_prefetch(lists.bins + lists.starts[rows[i + kAhead]]);
      __builtin_prefetch(lists.bins + lists.starts[rows[i + kAhead] + 1] - 1);
    }
    const Cell cell = cells[rows[i]];
    const BinId* end = lists.bins + lists.starts[rows[i] + 1];
    const BinId* bin = lists.bins + lists.starts[rows[i]];
    for (; end - bin >= 8; bin += 8) {
      uint64_t words[2];
      __builtin_memcpy(words, bin, sizeof words);
#pragma GCC unroll 8
      for (size_t k = 0; k < 8; ++k)
        add_to_bin<Cell, Format, Spills>(target, words[k / 4] >> k % 4 * 16 & 0xffff, cell);
    }
    for (; bin != end; ++bin) add_to_bin<Cell, Format, Spills>(target, *bin, cell);
  }
}

void add_lists(const LocalRow* rows, size_t count, BinLists lists, RowCells source,
               const HistogramTarget& target, bool spills) {
  const auto kernel = [&]<class Cell, CellFormat Format>() {
    (spills ? add_listed<Cell, Format, true>
            : add_listed<Cell, Format, false>)(rows, count, lists, source.cells, target);
  };
  source.format == CellFormat::kNarrow ? kernel.operator()<uint64_t, CellFormat::kNarrow>()
  : source.format == CellFormat::kWide ? kernel.operator()<WideCell, CellFormat::kWide>()
                                       : kernel.operator()<uint64_t, CellFormat::kUnitHessian>();
}

void add(int64_t* __restrict totals, const int64_t* others, size_t words) {
  for (size_t i = 0; i < words; ++i) totals[i] += others[i];
}

void subtract(const int64_t* whole, const int64_t* part, int64_t* rest, size_t words) {
  for (size_t i = 0; i < words; ++i) rest[i] = whole[i] - part[i];
}

void cumulate(Histogram histogram) {
  int64_t *g = histogram.g(), *h = histogram.h(), *rows = histogram.rows();
  Sums sums;
#pragma GCC unroll 8
  for (size_t bin = 0; bin < histogram.bins; ++bin) {
    g[bin] = sums.g += g[bin];
    h[bin] = sums.h += h[bin];
    rows[bin] = sums.rows += rows[bin];
  }
}

void cumulate_runs(Histogram histogram, const std::int8_t* joins, size_t count) {
  int64_t *g = histogram.g(), *h = histogram.h(), *rows = histogram.rows();
  Sums sums;
#pragma GCC unroll 8
  for (size_t bin = 0; bin < count; ++bin) {
    const int64_t join = joins[bin];
    g[bin] = sums.g = (sums.g & join) + g[bin];
    h[bin] = sums.h = (sums.h & join) + h[bin];
    rows[bin] = sums.rows = (sums.rows & join) + rows[bin];
  }
}

}  // namespace

template <Isa>
HistogramKernels HistogramKernels::compiled() {
  return {sapwood::append,        sapwood::inline_gradients, sapwood::add_byte_bins,
          sapwood::add_wide_bins, sapwood::add_lists,        sapwood::flush,
          sapwood::add,           sapwood::subtract,         sapwood::cumulate,
          sapwood::cumulate_runs};
}
template HistogramKernels HistogramKernels::compiled<kCompiledIsa>();

}  // namespace sapwood
