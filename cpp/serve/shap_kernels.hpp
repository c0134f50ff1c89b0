// Kernels that add up a tree's Shapley values, for the game in shap.hpp.
//
// Along a leaf's path, let a and b be the products of the shares of a row that one column's splits
// pass on, with the column known and with it unknown. With f(t) = a t + b (1 - t), the column gets
//
//     value * integral over [0, 1] of g(t) * (the product of every column's f),  g = (a - b) / f,
//
// and a pair of columns interacts by the same integral with both their g. That is a polynomial, so
// quadrature gives it exactly. One walk serves all the leaves: the product is carried down, its sum
// over leaves is carried up, and each edge credits its column with that sum times its change in g.
//
// Only a : b matters to g, so the larger is scaled to 1. Then f is at least min(t, 1 - t), and no
// division can blow up, whatever the depth.
//
// Two columns whose joint figures a tree tests are a *couple*. They have one f between them, with a
// product of shares for each of the four ways to know them, and each has its derivative over f as
// g.
//
// A vector holds either several rows at one point, or one row at all the points. The operations and
// their order are the same either way, and on every instruction set.
#pragma once

#include "base/simd.hpp"
#include "serve/quadrature.hpp"

namespace sapwood {

using RowMask = uint64_t;  // a bit for each row of a block

inline constexpr size_t kShapRows = 64;

// Fewer rows than this are taken one by one. More need room for a multiple of kShapLanes.
inline constexpr size_t kLeastShapRows = 3, kShapLanes = 8;

// The way into a node. A tree's edges are in depth-first order, and the first leads to its root.
struct Edge {
  uint32_t end;      // of the edges below it
  uint32_t column;   // of the split that it leaves, or the first of its couple
  uint32_t earlier;  // the depth of the last edge above it with that column, or 0
  double share;      // of the split's training weight
};

// What the split that an edge leaves tests: the edge's column, that column's partner, or both.
struct Bond {
  enum Tests : uint8_t { kFirst, kSecond, kBoth };

  uint32_t partner = kNone;
  Tests tests = kFirst;
};

struct LeafValue {
  uint32_t edge;
  double value;
};

// A split in two by one threshold or one subset, which places every row.
struct PlainSplit {
  uint32_t left;   // an edge
  uint32_t words;  // in the subset, or 0 for a threshold
  union {
    double threshold;
    const uint32_t* subset;
  };
  uint32_t input;  // the column or figure of the block that it tests
  bool members_go_right;
  bool unplaced_go_right;
};

// A block of rows, with `stride` places for each column.
struct ShapColumns {
  const double* values;
  const LevelId* levels;  // of the categorical columns
  size_t rows;
  size_t stride;
};

// By edge: the rows that its split sends that way, whether or not they reach the split.
struct Routes {
  const RowMask* whole = nullptr;
  const RowMask* shared = nullptr;  // those that it shares out; null if there are none in the tree
};

// By edge, for splits on a couple: as Routes, for rows that keep their own level in only the first
// column, or only the second, and take the other from one background row.
struct CrossedRoutes {
  const RowMask* first = nullptr;
  const RowMask* second = nullptr;
};

// One walk, over some of a tree's leaves, at some of a rule's points.
struct ShapWalk {
  const Edge* edges;
  const Bond* bonds;        // by edge; null if the tree has no couple
  const LeafValue* leaves;  // in the order of their edges
  const LeafValue* leaves_end;
  const Points* points;

  Routes known;
  size_t rows;
  Routes unknown;  // of the background, or null to go by the edges' shares
  size_t background_row;
  CrossedRoutes crossed;

  // `stride` places for each column, and if `pairs` is not null, for each pair of them.
  double* singles;
  double* pairs;
  size_t stride;
  size_t depth;  // of the tree
  void* room;    // aligned, and of shap_room() bytes
};

SAPWOOD_INLINE size_t pair_index(size_t i, size_t j) {
  return i > j ? i * (i - 1) / 2 + j : j * (j - 1) / 2 + i;
}

inline constexpr size_t kShapFrameBytes = 512;

SAPWOOD_INLINE size_t shap_room(size_t depth, size_t stride) {
  return (depth + 1) * (kShapFrameBytes + 2 * Points::kMost * stride * sizeof(double));
}

struct ShapKernels {
  void (*route)(const PlainSplit* splits, size_t count, const Edge* edges, ShapColumns block,
                RowMask* whole);
  void (*walk)(const ShapWalk& job);

  template <Isa>
  static ShapKernels compiled();
};

}  // namespace sapwood
