// Branchless row partitioning within one block.
#pragma once

#include "base/maths.hpp"
#include "base/random.hpp"
#include "base/simd.hpp"

namespace sapwood {

// A split, as a test on a column's bins.
struct Route {
  const uint8_t* column = nullptr;
  bool wide = false;  // two bytes a bin
  bool missing_left = false;
  BinId last_left = 0;  // numeric: bins 1 to this go left
  // Categorical: a bit for every bin, set for those that go the other way from missing values.
  const uint32_t* against_missing = nullptr;

  SAPWOOD_INLINE bool cut_sends_left(uint32_t bin) const {
    const uint32_t first_left = !missing_left;
    return bin - first_left <= last_left - first_left;
  }
  SAPWOOD_INLINE bool subset_sends_left(uint32_t bin) const {
    return (against_missing[bin / 32] >> bin % 32 & 1) != missing_left;
  }
};

struct PartitionKernels {
  static constexpr size_t kScratchSlack = 32;  // `scratch` holds this many more than the rows

  // Lists rows [0, count) of a block, those in the sample first, and returns how many those are.
  // `first` is the block's first row's number in the whole table.
  size_t (*list_rows)(RowSample sample, RowId first, size_t count, LocalRow* rows,
                      LocalRow* scratch);

  // Moves the rows that go left to the front, and returns their number. Each side keeps its order.
  size_t (*partition)(const Route& route, LocalRow* rows, size_t count, LocalRow* scratch);

  // Sets leaves[row] to `left` for the rows that go left, and to `left` + 1 for the others.
  void (*label)(const Route& route, const LocalRow* rows, size_t count, NodeId left,
                NodeId* leaves);

  template <Isa>
  static PartitionKernels compiled();
};

}  // namespace sapwood
