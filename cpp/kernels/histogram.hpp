// Gradient histograms: for each column and bin, the sums over a node's rows.
#pragma once

#include "base/simd.hpp"
#include "kernels/cells.hpp"

namespace sapwood {

// Up to kRowsPerFlush rows of one panel, from any number of blocks, and the room to sum them.
struct RowChunk {
  // Misses are fetched into the second-level cache, which can wait on several times as many as the
  // first. They must be asked for this many rows early.
  static constexpr size_t kLookAhead = 32;
  static constexpr size_t kCapacity = kRowsPerFlush;
  static constexpr size_t kTileWords = 4096;  // a tile's cells fit in the first-level cache

  alignas(64) const uint8_t* bins[kCapacity + 1 + kLookAhead];  // where each row's bins start
  alignas(64) RowId rows[kCapacity + 1 + kLookAhead];
  alignas(64) uint64_t gradients[2 * (kCapacity + 1)];
  alignas(64) uint64_t tile[kTileWords];  // all zero between calls
  size_t count;
};

// The cells of every row of the table, as GradientKernels::quantise wrote them.
struct RowCells {
  CellFormat format;
  const uint64_t* cells;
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
  // Adds rows of one block to the chunk. `first` is the number of the block's first row.
  void (*append)(RowChunk& chunk, const LocalRow* rows, size_t count, RowId first,
                 const uint8_t* panel, size_t stride);

  // Adds the chunk to the histograms of columns with one-byte bins, or replaces them with it.
  void (*add_byte_bins)(RowChunk& chunk, RowCells source, const HistogramTarget* targets,
                        size_t columns, bool replace);

  // Columns with two-byte bins have too many cells to flush after every chunk. This flushes only a
  // cell that is full, and `flush` must follow the last chunk.
  void (*add_wide_bins)(RowChunk& chunk, RowCells source, const HistogramTarget* targets,
                        size_t columns);

  // The same for rows of one block that have lists. With `spills` false no cell may fill up.
  void (*add_lists)(const LocalRow* rows, size_t count, BinLists lists, RowCells block_cells,
                    const HistogramTarget& target, bool spills);

  void (*flush)(CellFormat format, uint64_t* cells, Histogram histogram, bool replace);

  void (*add)(int64_t* totals, const int64_t* others, size_t words);
  void (*subtract)(int64_t* totals, const int64_t* others, size_t words);

  // Turns each bin into the sum of the bins up to it.
  void (*cumulate)(Histogram histogram);

  // The same within runs of bins. `joins` is 0 for the first bin of a run, and -1 for the others.
  void (*cumulate_runs)(Histogram histogram, const std::int8_t* joins, size_t count);

  template <Isa>
  static HistogramKernels compiled();
};

}  // namespace sapwood
