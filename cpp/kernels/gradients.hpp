// Kernels that pass over consecutive rows: gradients, rounding, leaf sums and score updates.
#pragma once

#include "base/simd.hpp"
#include "kernels/losses.hpp"

namespace sapwood {

// The largest gradient and Hessian in size, as the bits of floats, which order as integers do.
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

struct GradientRows {
  Loss loss;
  double residual_scale;
  size_t outputs;
  size_t stride;  // from one output's scores, or gradients, to the next's
  size_t count;
  const double* scores;
  const double* targets;
  const float* weights;  // optional
  Gradient* gradients;
  const double* parameters = nullptr;  // optional: the loss's, for each output
  size_t target_stride = 0;            // from one output's targets to the next's

  SAPWOOD_INLINE double parameter(size_t output) const {
    return parameters ? parameters[output] : 0;
  }
};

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
  // Also widens each output's bound to cover these rows.
  void (*compute)(const GradientRows& rows, GradientBounds* bounds);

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
