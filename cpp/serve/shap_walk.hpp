// The depth-first walk that all the TreeSHAP kernels share. Only *.simd.cpp files include this.
//
// A Walker supplies the arithmetic: enter(frame, edge) on the way down, which returns whether any
// row passes the edge; visit(frame, leaf) at a leaf; and leave(frame) on the way back up.
#pragma once

#include "serve/shap_vectors.hpp"

namespace sapwood {
namespace {

// One column's state at some depth of a path, in the notation of shap_kernels.hpp. The larger of a
// and b is 1.
struct ColumnState {
  AtPoints inverse;  // 1 / f
  AtPoints g;
  double a, b;
};

struct Quadrature {
  AtPoints at, rest, weight;

  explicit Quadrature(const QuadraturePoints& points)
      : at(AtPoints::read(points.at)),
        rest(AtPoints::read(points.rest)),
        weight(AtPoints::read(points.weight)) {}

  SAPWOOD_INLINE AtPoints f(double a, double b) const { return at * a + rest * b; }

  SAPWOOD_INLINE ColumnState state(double a, double b) const {
    const AtPoints own = f(a, b),
                   inverse = AtPoints::of([&](size_t i) { return 1 / own.parts[i]; });
    return {inverse, inverse * (a - b), a, b};
  }

  // What the product is multiplied by when a column's fractions change from `from` to a and b.
  SAPWOOD_INLINE AtPoints factor(const ColumnState& from, double a, double b) const {
    return f(a, b) * from.inverse;
  }
  SAPWOOD_INLINE AtPoints change(const ColumnState& from, const ColumnState& to) const {
    return (to.g - from.g) * weight;
  }
};

SAPWOOD_INLINE double share_of(const ShapWalk& job, Routes routes, size_t row, uint32_t edge) {
  if (routes.shared && (routes.shared[edge] >> row & 1)) return job.edges[edge].share;
  return static_cast<int>(routes.whole[edge] >> row & 1);
}

SAPWOOD_INLINE double unknown_share(const ShapWalk& job, uint32_t edge) {
  return job.unknown.whole ? share_of(job, job.unknown, job.background_row, edge)
                           : job.edges[edge].share;
}

// An edge of the current path.
struct Step {
  ColumnState state;
  AtPoints change;
  uint32_t end, column, earlier;
  bool is_last;  // of the path's edges with its column
};

// Goes from each listed leaf to the next, so it never enters a subtree that has none.
template <class Walker, class... Arguments>
[[gnu::noinline]] void walk_with(const ShapWalk& job, Arguments... arguments) {
  static_assert(sizeof(typename Walker::Frame) <= kShapFrameBytes);
  const Walker walker(job, arguments...);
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

}  // namespace
}  // namespace sapwood
