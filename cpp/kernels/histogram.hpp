// Gradient histograms: for each column and bin, the sums over a node's rows.
#pragma once

#include "base/simd.hpp"
#include "kernels/cells.hpp"

namespace sapwood {

// A narrow cell, kept among its row's bins, where it costs no cache miss of its own.
struct InlinedGradient {
  std::int16_t g;
  uint16_t h;
};
static_assert(kNarrowGradientBits < 15 && kNarrowHessianBits < 16);

// Up to kRowsPerFlush rows of one panel, from any number of blocks, and the room to sum them.
struct RowChunk {
  // Misses are fetched into the second-level cache, which can wait on several times as many as the
  // first. They must be asked for this many rows early.
  static constexpr size_t kLookAhead = 32;
  static constexpr size_t kCapacity = kRowsPerFlush;
  static constexpr size_t kTileWords = 4096;  // a tile's cells fit in the first-level cache

  alignas(64) uint8_t* bins[kCapacity + 1 + kLookAhead];  // where each row's bins start
  alignas(64) uint64_t gradients[2 * (kCapacity + 1)];
  alignas(64) uint64_t tile[kTileWords];  // all zero between calls
  size_t count;
  size_t inlined_offset;  // if not 0, each row's cell is a stamp, this far into its bins
};

// The cells of consecutive rows, as GradientKernels::quantise wrote them.
struct RowCells {
  CellFormat format;
  const uint64_t* cells;

  SAPWOOD_INLINE RowCells from(size_t row) const {
    return {format, cells + row * words_in(format)};
  }
};

struct HistogramTarget {
  size_t offset;  // of the column's bin in a row of the panel, in bytes
  Histogram histogram;
  uint64_t* cells;  // two-byte bins only: room for a cell for each bin, all zero at the start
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

  // Writes each row's narrow cell `offset` into its bins, as a InlinedGradient.
  void (*inline_gradients)(const RowChunk& chunk, size_t offset);

  // Adds the chunk to the histograms of columns with one-byte bins, or replaces them with it.
  void (*add_byte_bins)(RowChunk& chunk, CellFormat format, const HistogramTarget* targets,
                        size_t columns, bool replace);

  // Columns with two-byte bins have too many cells to flush after every chunk. This flushes only a
  // cell that is full, and `flush` must follow the last chunk.
  void (*add_wide_bins)(RowChunk& chunk, CellFormat format, const HistogramTarget* targets,
                        size_t columns);

  // The same for rows of one block that have lists. With `spills` false no cell may fill up.
  void (*add_lists)(const LocalRow* rows, size_t count, BinLists lists, RowCells block_cells,
                    const HistogramTarget& target, bool spills);

  void (*flush)(CellFormat format, uint64_t* cells, Histogram histogram, bool replace);

  void (*add)(int64_t* totals, const int64_t* others, size_t words);

  // `rest` may be either of the others.
  void (*subtract)(const int64_t* whole, const int64_t* part, int64_t* rest, size_t words);

  // Turns each bin into the sum of the bins up to it.
  void (*cumulate)(Histogram histogram);

  // The same within runs of bins. `joins` is 0 for the first bin of a run, and -1 for the others.
  void (*cumulate_runs)(Histogram histogram, const std::int8_t* joins, size_t count);

  template <Isa>
  static HistogramKernels compiled();
};

}  // namespace sapwood
