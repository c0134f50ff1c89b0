// The TreeSHAP kernels, which add up one tree's Shapley values as shap.hpp defines them.
//
// Along a leaf's path, let a and b be the fractions of a row that one column's splits let through
// when the column is known and when it is unknown (TreeSHAP's "one fraction" and "zero fraction").
// With f(t) = a t + b (1 - t), the column gets
//
//     value * integral over [0, 1] of g(t) * (the product of every column's f),  g = (a - b) / f,
//
// and a pair's interaction is the same integral with both their g. The integrand is a polynomial,
// so quadrature is exact. One walk serves all the leaves: the product is carried down, its sum over
// leaves is carried up, and each edge credits its column with that sum times its change in g.
//
// Only the ratio of a to b matters to g, so the larger is scaled to 1. Then f is at least min(t, 1
// - t), and no division can blow up, whatever the depth.
//
// The two inputs of a derived column that a tree tests are *joint columns*. They share one f, which
// has a fraction for each of the four subsets of them that may be known. The g of each is the
// derivative of f with respect to that column, over f.
//
// A vector holds either several rows at one quadrature point, or one row at all the points. The
// operations and their order are the same either way, and on every instruction set.
#pragma once

#include "base/simd.hpp"
#include "serve/quadrature.hpp"

namespace sapwood {

using RowMask = uint64_t;  // a bit for each row of a block

inline constexpr size_t kShapRows = 64;

// Fewer rows than this are explained one by one. More are padded to a multiple of kShapLanes.
inline constexpr size_t kLeastShapRows = 3, kShapLanes = 8;

// The edge into a node. A tree's edges are in depth-first order, and the first leads to its root.
struct Edge {
  uint32_t end;      // the first edge after its subtree
  uint32_t column;   // of the split that it leaves; the first, if it is joint
  uint32_t earlier;  // the depth of the last edge above it with that column, or 0
  double share;      // of the split's training weight
};

// For joint columns: whether an edge's split tests the edge's column, its partner, or both.
struct JointTest {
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
  uint32_t input;  // the input or derived column of the block that it tests
  bool members_go_right;
  bool unplaced_go_right;
};

// A block of rows, with `stride` entries for each column.
struct ShapColumns {
  const double* values;
  const LevelId* levels;  // of the categorical columns
  size_t rows;
  size_t stride;
};

// By edge: the rows that its split sends that way, whether or not they reach the split.
struct Routes {
  const RowMask* whole = nullptr;
  const RowMask* shared = nullptr;  // the rows that it divides; null if the tree divides none
};

// As Routes, for splits on both of two joint columns. They route hybrid rows, which keep their own
// value in only the first column, or only the second, and take the other from a background row.
struct HybridRoutes {
  const RowMask* first = nullptr;
  const RowMask* second = nullptr;
};

// One walk, over some of a tree's leaves and up to 8 quadrature points.
struct ShapWalk {
  const Edge* edges;
  const JointTest* joint_tests;  // by edge; null if there are no joint columns
  const LeafValue* leaves;       // in the order of their edges
  const LeafValue* leaves_end;
  const QuadraturePoints* points;

  Routes known;
  size_t rows;
  Routes unknown;  // of the background, or null to go by the edges' shares
  size_t background_row;
  HybridRoutes hybrid;

  // The sums: `stride` entries for each column, and unless `interactions` is null, for each pair.
  double* singles;
  double* interactions;
  size_t stride;
  size_t depth;   // of the tree
  void* scratch;  // aligned; of shap_scratch_bytes()
};

SAPWOOD_INLINE size_t pair_index(size_t i, size_t j) {
  return i > j ? i * (i - 1) / 2 + j : j * (j - 1) / 2 + i;
}

inline constexpr size_t kShapFrameBytes = 512;

SAPWOOD_INLINE size_t shap_scratch_bytes(size_t depth, size_t stride) {
  return (depth + 1) * (kShapFrameBytes + 2 * QuadraturePoints::kMost * stride * sizeof(double));
}

struct ShapRouteKernel {
  void (*route)(const PlainSplit* splits, size_t count, const Edge* edges, ShapColumns block,
                RowMask* whole);

  template <Isa>
  static ShapRouteKernel compiled();
};

// Handles any job.
struct ShapSingleRowKernel {
  void (*walk)(const ShapWalk& job);

  template <Isa>
  static ShapSingleRowKernel compiled();
};

// Faster, for the jobs that it accepts.
struct ShapManyRowsKernel {
  void (*walk)(const ShapWalk& job);

  static bool accepts(const ShapWalk& job) {
    return job.rows >= kLeastShapRows && !job.known.shared && !job.joint_tests;
  }

  template <Isa>
  static ShapManyRowsKernel compiled();
};

}  // namespace sapwood
