#include "kernels/histogram.hpp"

namespace sapwood {
namespace {

// GCC and Clang let a vector alias its own element type.
using WideCell = uint64_t __attribute__((vector_size(16)));

constexpr size_t kTileBins = 256;
constexpr size_t kNearLookAhead = 8;  // from the second-level cache to the first

// One-word tiles stop short of filling the cache, to leave room for the rows that stream through.
template <class Cell>
constexpr size_t kTileColumns = sizeof(Cell) == 8 ? 14 : 8;
static_assert(kTileColumns<WideCell> * kTileBins * 2 <= RowChunk::kTileWords);
static_assert(kTileColumns<uint64_t> * kTileBins <= RowChunk::kTileWords);

SAPWOOD_INLINE void fetch_far(const void* address) { __builtin_prefetch(address, 0, 2); }

void append(RowChunk& chunk, const LocalRow* rows, size_t count, RowId first, const uint8_t* panel,
            size_t stride) {
  const uint8_t** __restrict bins = chunk.bins + chunk.count;
  RowId* __restrict ids = chunk.rows + chunk.count;
  const int shift = __builtin_ctzll(stride);
  for (size_t i = 0; i < count; ++i) {
    bins[i] = panel + (uint32_t{rows[i]} << shift);
    ids[i] = first + rows[i];
  }
  chunk.count += count;
}

// Calls add(bins, cell) for each row. The first pass over a chunk takes the cache misses, and
// gathers the rows' cells for the later ones.
template <class Cell, bool First, class Add>
SAPWOOD_INLINE void for_each_row(RowChunk& chunk, const uint64_t* source, const Add& add) {
  const auto* row_cells = reinterpret_cast<const Cell*>(source);
  auto* gathered = reinterpret_cast<Cell*>(chunk.gradients);
  const size_t count = chunk.count;
  if constexpr (First) {
    for (size_t i = 0; i < RowChunk::kLookAhead; ++i) {
      chunk.bins[count + i] = chunk.bins[0];
      chunk.rows[count + i] = chunk.rows[0];
    }
    for (size_t i = 0; i < smaller(count, RowChunk::kLookAhead); ++i) {
      fetch_far(chunk.bins[i]);
      fetch_far(row_cells + chunk.rows[i]);
    }
  }
  for (size_t i = 0; i < count; ++i) {
    if constexpr (First) {
      fetch_far(chunk.bins[i + RowChunk::kLookAhead]);
      fetch_far(row_cells + chunk.rows[i + RowChunk::kLookAhead]);
      __builtin_prefetch(chunk.bins[i + kNearLookAhead]);
      __builtin_prefetch(row_cells + chunk.rows[i + kNearLookAhead]);
      const Cell cell = row_cells[chunk.rows[i]];
      gathered[i] = cell;
      add(chunk.bins[i], cell);
    } else {
      __builtin_prefetch(chunk.bins[i + kNearLookAhead]);
      add(chunk.bins[i], gathered[i]);
    }
  }
}

// Sums a tile of `columns` columns, at most Width. Each width has its own unrolled loop.
template <class Cell, bool First, size_t Width = kTileColumns<Cell>>
void add_tile(RowChunk& chunk, const uint64_t* source, const HistogramTarget* targets,
              size_t columns) {
  if constexpr (Width > 1) {
    if (columns < Width) return add_tile<Cell, First, Width - 1>(chunk, source, targets, columns);
  }
  auto* cells = reinterpret_cast<Cell*>(chunk.tile);
  size_t offsets[Width];
  for (size_t j = 0; j < Width; ++j) offsets[j] = targets[j].offset;
  if (offsets[Width - 1] - offsets[0] != Width - 1) {
    return for_each_row<Cell, First>(chunk, source, [&](const uint8_t* bins, Cell cell) {
#pragma GCC unroll 16
      for (size_t j = 0; j < Width; ++j) cells[j * kTileBins + bins[offsets[j]]] += cell;
    });
  }
  // Neighbours are read a word at a time, and all before any cell is written.
  for_each_row<Cell, First>(chunk, source, [&](const uint8_t* bins, Cell cell) {
    uint32_t words[ceil_div(Width, 4)];
    for (size_t k = 0; 4 * k < Width; ++k)
      __builtin_memcpy(words + k, bins + offsets[0] + 4 * k, 4);
#pragma GCC unroll 16
    for (size_t j = 0; j < Width; ++j)
      (cells + j * kTileBins)[size_t{words[j / 4]} >> j % 4 * 8 & 255] += cell;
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

template <class Cell>
void add_tiles(RowChunk& chunk, RowCells source, const HistogramTarget* targets, size_t columns,
               bool replace) {
  const size_t tiles = ceil_div(columns, kTileColumns<Cell>);
  for (size_t tile = 0, done = 0; tile < tiles; ++tile) {
    const size_t width = (columns - done) / (tiles - tile);
    (tile == 0 ? add_tile<Cell, true> : add_tile<Cell, false>)(chunk, source.cells, targets + done,
                                                               width);
    for (size_t j = 0; j < width; ++j, ++done) {
      flush(source.format, chunk.tile + j * kTileBins * words_in(source.format),
            targets[done].histogram, replace);
    }
  }
}

void add_byte_bins(RowChunk& chunk, RowCells source, const HistogramTarget* targets, size_t columns,
                   bool replace) {
  const auto kernel =
      source.format == CellFormat::kWide ? add_tiles<WideCell> : add_tiles<uint64_t>;
  kernel(chunk, source, targets, columns, replace);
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
void add_spilling(RowChunk& chunk, const uint64_t* source, const HistogramTarget* targets,
                  size_t columns) {
  for (size_t j = 0; j < columns; ++j) {
    const HistogramTarget target = targets[j];
    const auto add = [&](const uint8_t* bins, Cell cell) {
      BinId bin;
      __builtin_memcpy(&bin, bins + target.offset, sizeof bin);
      add_to_bin<Cell, Format, true>(target, bin, cell);
    };
    j == 0 ? for_each_row<Cell, true>(chunk, source, add)
           : for_each_row<Cell, false>(chunk, source, add);
  }
}

void add_wide_bins(RowChunk& chunk, RowCells source, const HistogramTarget* targets,
                   size_t columns) {
  const auto kernel =
      source.format == CellFormat::kNarrow ? add_spilling<uint64_t, CellFormat::kNarrow>
      : source.format == CellFormat::kWide ? add_spilling<WideCell, CellFormat::kWide>
                                           : add_spilling<uint64_t, CellFormat::kUnitHessian>;
  kernel(chunk, source.cells, targets, columns);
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
    for (const BinId* bin = lists.bins + lists.starts[rows[i]]; bin != end; ++bin) {
      add_to_bin<Cell, Format, Spills>(target, *bin, cell);
    }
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

void subtract(int64_t* __restrict totals, const int64_t* others, size_t words) {
  for (size_t i = 0; i < words; ++i) totals[i] -= others[i];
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
  return {sapwood::append,    sapwood::add_byte_bins, sapwood::add_wide_bins,
          sapwood::add_lists, sapwood::flush,         sapwood::add,
          sapwood::subtract,  sapwood::cumulate,      sapwood::cumulate_runs};
}
template HistogramKernels HistogramKernels::compiled<kCompiledIsa>();

}  // namespace sapwood
