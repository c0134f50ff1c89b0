// Tries cuts on a node's cases in eight one-byte columns at once, with a column in each SIMD lane.
// Each lane adds its cases in order, so the results do not depend on the instruction set.
#pragma once

#include "base/simd.hpp"
#include "base/types.hpp"

namespace sapwood::cart {

inline constexpr size_t kDirectColumns = 8;
inline constexpr size_t kMaxDirectClasses = 64;

// Trying every case's rank as a cut is quadratic, and beats a histogram up to this many cases. With
// over two classes it does not.
inline constexpr size_t kMaxCasesForAllCuts = 24;

// A byte for each column.
using RankWord = uint64_t;

struct DirectCase {
  double weight;
  double gap;     // with a number or two classes: weight * (y - the node's mean)
  uint32_t slot;  // with more classes
};

struct DirectNode {
  const DirectCase* cases;
  size_t count;
  double weight, tolerance;
  double gap_scale;      // 1 for squared error, and 2 for the Gini impurity of two classes
  const double* shares;  // of each class slot, if there are over two
  size_t slots;
  size_t leaf_rows;
  double leaf_weight;
};

// For each column, a gain of -infinity, or a cut that sends the ranks up to `low` left.
struct DirectCuts {
  double gains[kDirectColumns];
  uint8_t low[kDirectColumns], high[kDirectColumns];
};

struct DirectKernels {
  // Sets the gains of the cuts at `low`.
  void (*assess)(const DirectNode& node, const RankWord* ranks, size_t columns, DirectCuts& cuts);

  // Finds each column's best cut, and the next rank above it. The lowest cut wins a tie. The node
  // has no `shares`.
  void (*find_best)(const DirectNode& node, const RankWord* ranks, size_t columns,
                    DirectCuts& cuts);

  template <Isa>
  static DirectKernels compiled();
};

}  // namespace sapwood::cart
