// Kernels that take a whole block of rows through a compiled tree, with no branch on the data.
//
// A plane holds one signed byte for each row of the block. Every split has been reduced to one test
// on one plane: go right if (byte & mask) > threshold.
#pragma once

#include "base/simd.hpp"
#include "base/types.hpp"

namespace sapwood {

inline constexpr size_t kPlaneRows = 256;
inline constexpr size_t kMaxPlanes = 1 << 16;
inline constexpr size_t kMaxSweptLeaves = 256;
inline constexpr size_t kMaxTableTests = 16;

struct PlaneTest {
  uint16_t plane = 0;
  std::int8_t mask = 0;
  std::int8_t threshold = 0;
};

// Each row carries a one-byte label, 0 at the root. A left child has its parent's label, and a
// right child a new one. So a split relabels the rows labelled `from` that pass its test.
struct SweepStep {
  PlaneTest test;
  uint8_t from = 0;
  uint8_t to = 0;
};

// A node of a tree too large to sweep. Adding a row's byte to `next` carries into the number of the
// left child just if the row goes right. A leaf is its own left child, and no row goes right.
struct HopNode {
  static constexpr size_t kMostNodes = 1 << 23;

  HopNode(PlaneTest test, NodeId left)
      : place(uint32_t{test.plane} << 8 | static_cast<uint8_t>(test.mask)),
        next(left * 256 + 255 - test.threshold) {}
  static HopNode leaf(NodeId id) { return {{0, -1, 127}, id}; }

  PlaneTest test(NodeId left) const {
    return {static_cast<uint16_t>(place >> 8), static_cast<std::int8_t>(place),
            static_cast<std::int8_t>(left * 256 + 255 - next)};
  }

  uint32_t place;  // where the plane begins, plus the mask
  uint32_t next;
};
static_assert(kPlaneRows == 256);

struct SweepKernels {
  // Applies every split, parents first, to all the rows at once. That visits nodes which a row does
  // not reach, but takes a vector of rows an instruction and gathers nothing.
  void (*sweep)(const SweepStep* steps, size_t count, const std::int8_t* planes, uint8_t* labels);

  // Moves the rows down from the nodes in `leaves`, a few levels at a time, until each is at a
  // leaf. `masks` is whether any test leaves out some bits.
  void (*hop)(const HopNode* nodes, bool masks, const std::int8_t* planes, size_t rows,
              NodeId* leaves);

  void (*add_values)(const double* values, const uint8_t* labels, double* scores);

  // For a tree of up to kMaxTableTests distinct tests: sets bit k of each row that passes test k.
  void (*test_bits)(const PlaneTest* tests, size_t count, const std::int8_t* planes,
                    uint16_t* bits);
  void (*add_by_bits)(const double* values, const uint16_t* bits, double* scores);

  // Writes each row's two probabilities.
  void (*link_logistic)(const double* scores, size_t rows, double* pairs);

  template <Isa>
  static SweepKernels compiled();
};

}  // namespace sapwood
