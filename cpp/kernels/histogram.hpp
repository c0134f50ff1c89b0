// Gradient histograms: for each column and bin, the sums over a node's rows.
#pragma once

#include "base/simd.hpp"
#include "data/group_layout.hpp"
#include "kernels/cells.hpp"

namespace sapwood {

// A row's narrow gradient and Hessian, stored beside its bins so that one cache miss fetches both.
struct InlinedGradient {
  std::int16_t g;
  uint16_t h;
};
static_assert(kNarrowGradientBits < 15 && kNarrowHessianBits < 16);

// Up to kRowsPerFlush rows of one feature group, from any number of blocks, and scratch space.
struct RowChunk {
  // Rows are prefetched this far ahead into the L2 cache, which can have several times as many
  // misses in flight as L1.
  static constexpr size_t kLookAhead = 32;
  static constexpr size_t kCapacity = kRowsPerFlush;
  static constexpr size_t kTileWords = 4096;  // a tile (a few columns' cells) fits the L1 cache

  alignas(64) uint8_t* bins[kCapacity + 1 + kLookAhead];  // where each row's bins start
  alignas(64) uint64_t gradients[2 * (kCapacity + 1)];
  alignas(64) uint64_t tile[kTileWords];  // all zero between calls
  size_t count;
  size_t inlined_offset;  // if not 0, the offset of each row's InlinedGradient
};

// The cells of consecutive rows, as GradientKernels::quantize wrote them.
struct RowCells {
  CellFormat format;
  const uint64_t* cells;

  SAPWOOD_INLINE RowCells from(size_t row) const {
    return {format, cells + row * words_in(format)};
  }
};

struct HistogramTarget {
  size_t offset;  // of the column's bin in a row of its feature group, in bytes
  Histogram histogram;
  uint64_t* cells;  // two-byte bins only: one cell per bin, initially zero
  Digit digit = {};
  bool cumulates = false;  // one-byte bins only: whether the chunk's prefix sums are wanted
};

// For each row of a block, the bins of one histogram that it adds to.
struct BinLists {
  const uint32_t* starts;
  const BinId* bins;
};

struct HistogramKernels {
  // Adds ascending rows of one block to the chunk.
  void (*append)(RowChunk& chunk, const LocalRow* rows, size_t count, RowCells block_cells,
                 uint8_t* group, size_t stride);

  // Writes each row's InlinedGradient at `offset` from its bins.
  void (*inline_gradients)(const RowChunk& chunk, size_t offset);

  // Adds the chunk to the histograms of columns with one-byte bins, or replaces them with it.
  // Packed columns of one byte are next to each other, from the highest digit down.
  void (*add_byte_bins)(RowChunk& chunk, CellFormat format, const HistogramTarget* targets,
                        size_t columns, bool replace);

  // Columns with two-byte bins have too many cells to flush after every chunk. This flushes only a
  // cell that is full, and `flush` must follow the last chunk.
  void (*add_wide_bins)(RowChunk& chunk, CellFormat format, const HistogramTarget* targets,
                        size_t columns);

  // The same for a sparse group's lists, in one block. If `spills` is false, no cell may fill up.
  void (*add_lists)(const LocalRow* rows, size_t count, BinLists lists, RowCells block_cells,
                    const HistogramTarget& target, bool spills);

  void (*flush)(CellFormat format, uint64_t* cells, Histogram histogram, bool replace);

  void (*add)(int64_t* totals, const int64_t* others, size_t words);

  // Histogram subtraction. `rest` may alias either input.
  void (*subtract)(const int64_t* whole, const int64_t* part, int64_t* rest, size_t words);

  // Replaces the bins with their prefix sums.
  void (*cumulate)(Histogram histogram);

  // The same within runs of bins. `joins` is 0 for the first bin of a run, and -1 for the others.
  void (*cumulate_runs)(Histogram histogram, const std::int8_t* joins, size_t count);

  template <Isa>
  static HistogramKernels compiled();
};

}  // namespace sapwood
