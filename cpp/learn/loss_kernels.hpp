// The CPU kernels that compute the gradients of every loss that has one, and a metric's terms.
// cuda/gradients.cu and cuda/metrics.cu are the GPU's.
#pragma once

#include "kernels/gradients.hpp"

namespace sapwood {

struct GradientRows {
  double scale;  // Objective::kernel_scale()
  size_t outputs;
  size_t stride;  // from one output's scores, or gradients, to the next's
  size_t count;
  const double* scores;
  const double* targets;
  const float* weights;  // optional
  Gradient* gradients;
  const double* parameters;  // the loss's, for each output
  size_t target_stride = 0;  // from one output's targets to the next's
};

struct LossKernels {
  static constexpr size_t kSoftmaxRows = 32;

  // `loss` is an index into all_losses(). Also widens each output's bounds to cover these rows.
  void (*gradients)(size_t loss, const GradientRows& rows, GradientBounds* bounds);

  // The unweighted terms of all_metrics()[metric], from one logistic score for each row.
  void (*binary_terms)(size_t metric, const double* scores, const double* y, double parameter,
                       size_t count, double* terms);

  // The same under softmax, with each class's scores `stride` apart. `scratch` has room for
  // kSoftmaxRows + 1 numbers a class.
  void (*softmax_terms)(size_t metric, const double* scores, size_t stride, size_t classes,
                        const double* y, double parameter, size_t count, double* scratch,
                        double* terms);

  template <Isa>
  static LossKernels compiled();
};

}  // namespace sapwood
