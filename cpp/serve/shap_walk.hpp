// What the CPU's TreeSHAP kernels share. Only *.simd.cpp files include this.
#pragma once

#include "serve/shap_vectors.hpp"

namespace sapwood {
namespace {

SAPWOOD_INLINE double share_of(const ShapWalk& job, Routes routes, size_t row, uint32_t edge) {
  if (routes.shared && (routes.shared[edge] >> row & 1)) return job.edges[edge].share;
  return static_cast<int>(routes.whole[edge] >> row & 1);
}

SAPWOOD_INLINE double unknown_share(const ShapWalk& job, uint32_t edge) {
  return job.unknown.whole ? share_of(job, job.unknown, job.background_row, edge)
                           : job.edges[edge].share;
}

template <class Walker, class... Arguments>
[[gnu::noinline]] void walk_with(const ShapWalk& job, Arguments... arguments) {
  static_assert(sizeof(typename Walker::Frame) <= kShapFrameBytes);
  walk_leaves(job, Walker(job, arguments...));
}

}  // namespace
}  // namespace sapwood
