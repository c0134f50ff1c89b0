// Kernels over consecutive rows: gradient sketches and quantization, leaf sums and score updates.
#pragma once

#include "base/simd.hpp"
#include "kernels/cells.hpp"

namespace sapwood {

// The largest absolute gradient and Hessian of one output. They are held as the bits of floats,
// which compare as integers do.
struct GradientBounds {
  uint32_t g = 0;
  uint32_t h = 0;

  SAPWOOD_INLINE static GradientBounds of(Gradient gradient) {
    return {bits_as<uint32_t>(magnitude(gradient.g)), bits_as<uint32_t>(gradient.h)};
  }
  SAPWOOD_INLINE GradientBounds joined(GradientBounds other) const {
    return {larger(g, other.g), larger(h, other.h)};
  }
};

SAPWOOD_INLINE Gradient weighted(Gradient gradient, float weight) {
  return {gradient.g * weight, gradient.h * weight};
}

// Adds one output to a row's sketch. The outputs are taken in order, which fixes the rounding.
SAPWOOD_INLINE Gradient add_to_sketch(Gradient sketch, Gradient own, Gradient weights) {
  return {sketch.g + weights.g * own.g, sketch.h + weights.h * own.h};
}

// A leaf's totals in wide fixed point.
struct alignas(16) LeafSums {
  int64_t g = 0;
  int64_t h = 0;
  int64_t weight = 0;

  SAPWOOD_INLINE void operator+=(const LeafSums& other) {
    *this = {g + other.g, h + other.h, weight + other.weight};
  }
};

struct LeafScales {
  Scales gradient;
  double weight = 1;
};

struct GradientKernels {
  // Sets each row's sketch, from outputs whose gradients are `stride` apart. Returns its bounds.
  GradientBounds (*sketch)(const Gradient* gradients, size_t stride, const Gradient* weights,
                           size_t outputs, size_t count, Gradient* sketch);

  // Writes a cell for each row. `first` is the first row's number in the whole table.
  GradientProfile (*quantize)(const Quantizer& quantizer, const Gradient* gradients, size_t count,
                              RowId first, uint64_t* cells);

  // Adds row i to sums[leaves[i]]. `weights` is optional.
  void (*sum_leaves)(const Gradient* gradients, const float* weights, const NodeId* leaves,
                     size_t count, LeafScales scales, LeafSums* sums);

  void (*add_leaf_values)(const double* values, const NodeId* leaves, size_t count, double* scores);

  template <Isa>
  static GradientKernels compiled();
};

}  // namespace sapwood
