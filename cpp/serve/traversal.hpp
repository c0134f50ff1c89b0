// Kernels that take a block of rows through a compiled tree without branching on the data: masked,
// interleaved and oblivious traversal.
//
// A *bin column* holds one signed byte for each row of the block. Every split has been reduced to
// one test on one bin column: go right if (byte & mask) > threshold.
#pragma once

#include "base/simd.hpp"
#include "base/types.hpp"

namespace sapwood {

inline constexpr size_t kTraversalRows = 256;
inline constexpr size_t kMaxBinColumns = 1 << 16;
inline constexpr size_t kMaxMaskedLeaves = 256;
inline constexpr size_t kMaxObliviousTests = 16;

struct BinTest {
  uint16_t bin_column = 0;
  std::int8_t mask = 0;
  std::int8_t threshold = 0;
};

// In masked traversal each row's current node is a one-byte *slot*, which is 0 at the root. A left
// child keeps its parent's slot and a right child gets a new one. So a split moves the rows that
// are in slot `from`, and pass its test, to slot `to`.
struct MaskedSplit {
  BinTest test;
  uint8_t from = 0;
  uint8_t to = 0;
};

// A node for interleaved traversal. `next` holds the left child's number above its low byte, and
// adding a row's bin to it carries into that number exactly when the row goes right. A leaf is its
// own left child, and no row goes right at it.
struct InterleavedNode {
  static constexpr size_t kMostNodes = 1 << 23;

  InterleavedNode(BinTest test, NodeId left)
      : place(uint32_t{test.bin_column} << 8 | static_cast<uint8_t>(test.mask)),
        next(left * 256 + 255 - test.threshold) {}
  static InterleavedNode leaf(NodeId id) { return {{0, -1, 127}, id}; }

  BinTest test(NodeId left) const {
    return {static_cast<uint16_t>(place >> 8), static_cast<std::int8_t>(place),
            static_cast<std::int8_t>(left * 256 + 255 - next)};
  }

  uint32_t place;  // the bin column's offset, with the mask in the low byte
  uint32_t next;
};
static_assert(kTraversalRows == 256);

struct TraversalKernels {
  // Applies every split, parents first, to all the rows under a mask. That also tests nodes which a
  // row does not reach, but each instruction handles a vector of rows and nothing is gathered.
  void (*traverse_masked)(const MaskedSplit* steps, size_t count, const std::int8_t* bin_columns,
                          uint8_t* slots);

  // Moves each row from its node in `leaves` down to a leaf, a few levels at a time. `masks` says
  // whether any test masks out some bits.
  void (*traverse_interleaved)(const InterleavedNode* nodes, bool masks,
                               const std::int8_t* bin_columns, size_t rows, NodeId* leaves);

  void (*add_values)(const double* values, const uint8_t* slots, double* scores);

  // For an oblivious tree, of up to kMaxObliviousTests distinct tests: sets bit k of each row that
  // passes test k. The bits then index the leaf values.
  void (*test_bits)(const BinTest* tests, size_t count, const std::int8_t* bin_columns,
                    uint16_t* bits);
  void (*add_by_bits)(const double* values, const uint16_t* bits, double* scores);

  // Writes each row's two probabilities.
  void (*link_logistic)(const double* scores, size_t rows, double* pairs);

  template <Isa>
  static TraversalKernels compiled();
};

}  // namespace sapwood
