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

// A node of a tree too large to sweep. A leaf fails its test, and is its own left child. If its
// only value is a 1, the test's threshold is that output, and otherwise kNoSoleOutput.
struct HopNode {
  static constexpr std::int8_t kNoSoleOutput = 127;

  PlaneTest test;
  NodeId left = 0;
};

struct SweepKernels {
  // Applies every split, parents first, to all the rows at once. That visits nodes which a row does
  // not reach, but takes a vector of rows an instruction and gathers nothing.
  void (*sweep)(const SweepStep* steps, size_t count, const std::int8_t* planes, uint8_t* labels);

  // Moves the rows down from the nodes in `leaves`, a few levels at a time, until each is at a
  // leaf.
  void (*hop)(const HopNode* nodes, const std::int8_t* planes, size_t rows, NodeId* leaves);

  void (*add_values)(const double* values, const uint8_t* labels, double* scores);

  template <Isa>
  static SweepKernels compiled();
};

}  // namespace sapwood
