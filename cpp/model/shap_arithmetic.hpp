// TreeSHAP's arithmetic and its depth-first walk of one tree, shared by the CPU and the GPU.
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
// `Points` is a function of t at one or more quadrature points. It has +, -, * and reciprocal().
#pragma once

#include "base/quadrature.hpp"

namespace sapwood {

using RowMask = uint64_t;  // a bit for each row of a block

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
  void* scratch;  // aligned, for the walker's frames
};

SAPWOOD_INLINE size_t pair_index(size_t i, size_t j) {
  return i > j ? i * (i - 1) / 2 + j : j * (j - 1) / 2 + i;
}

SAPWOOD_INLINE double reciprocal(double x) { return 1 / x; }

// The sum over quadrature points. Trailing zeros do not change how it rounds.
template <size_t kCount, size_t kFirst = 0, size_t kStep = 1, class Terms>
SAPWOOD_INLINE auto sum_of(const Terms& terms) {
  if constexpr (kFirst + kStep >= kCount) {
    return terms[kFirst];
  } else {
    return sum_of<kCount, kFirst, 2 * kStep>(terms) +
           sum_of<kCount, kFirst + kStep, 2 * kStep>(terms);
  }
}

// One column's state at some depth of a path. The larger of a and b is 1.
template <class Points>
struct ColumnState {
  Points inverse;  // 1 / f
  Points g;
  double a, b;
};

template <class Points>
struct Quadrature {
  using State = ColumnState<Points>;

  Points at, rest, weight;

  SAPWOOD_INLINE static Quadrature of(const QuadraturePoints& points) {
    return {Points::read(points.at), Points::read(points.rest), Points::read(points.weight)};
  }

  SAPWOOD_INLINE Points f(double a, double b) const { return at * a + rest * b; }

  SAPWOOD_INLINE State state(double a, double b) const {
    const Points inverse = reciprocal(f(a, b));
    return {inverse, inverse * (a - b), a, b};
  }

  // What the product is multiplied by when a column's fractions change from `from` to a and b.
  SAPWOOD_INLINE Points factor(const State& from, double a, double b) const {
    return f(a, b) * from.inverse;
  }
  SAPWOOD_INLINE Points change(const State& from, const State& to) const {
    return (to.g - from.g) * weight;
  }
};

// Goes from each listed leaf to the next, so it never enters a subtree that has none.
//
// A Walker has a frame for each edge of the current path, and supplies the arithmetic:
// enter(frame, edge) on the way down, which returns whether any row passes the edge; visit(frame,
// leaf) at a leaf; and leave(frame) on the way back up. A frame's `is_last` says whether it is the
// last of the path's edges with its column.
template <class Walker>
SAPWOOD_INLINE void walk_leaves(const ShapWalk& job, const Walker& walker) {
  const Edge* const edges = job.edges;
  auto *const root = walker.root(), *top = root;
  root->end = edges[0].end;
  uint32_t next = 1;
  for (const LeafValue *leaf = job.leaves, *const end = job.leaves_end;; ++leaf) {
    const uint32_t goal = leaf == end ? kNone : leaf->edge;
    for (; top->end <= goal && top != root; --top) {
      walker.leave(top);
      root[top->earlier].is_last = true;
      next = top->end;
    }
    if (leaf == end) return;
    while (next < goal) {
      const Edge& edge = edges[next];
      if (edge.end <= goal || !walker.enter(top + 1, next)) {
        next = edge.end;
        continue;
      }
      ++top, ++next;
      top->end = edge.end, top->column = edge.column, top->earlier = edge.earlier;
      top->is_last = true;
      root[edge.earlier].is_last = false;
    }
    if (next == goal) walker.visit(top + 1, *leaf), ++next;
  }
}

}  // namespace sapwood
