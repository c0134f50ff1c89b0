// The TreeSHAP kernels, which add up one tree's Shapley values as shap.hpp defines them,
// by the method of model/shap_arithmetic.hpp.
//
// A vector holds either several rows at one quadrature point, or one row at all the points. The
// operations and their order are the same either way, and on every instruction set.
#pragma once

#include "base/simd.hpp"
#include "model/shap_arithmetic.hpp"

namespace sapwood {

inline constexpr size_t kShapRows = 64;

// Fewer rows than this are explained one by one. More are padded to a multiple of kShapLanes.
inline constexpr size_t kLeastShapRows = 3, kShapLanes = 8;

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
