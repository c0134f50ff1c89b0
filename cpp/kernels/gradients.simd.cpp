#include "kernels/gradients.hpp"

#include "base/read_ahead.hpp"

namespace sapwood {
namespace {

constexpr size_t kRunRows = 256;

// Stores gradient_of(i), weighted, for a run of one output's rows.
template <class GradientOf>
void store(const float* weights, size_t count, Gradient* __restrict out, GradientBounds& bound,
           const GradientOf& gradient_of) {
  uint32_t g_bits = bound.g, h_bits = bound.h;
  const auto put = [&](size_t i, Gradient gradient) {
    out[i].g = gradient.g;
    out[i].h = gradient.h;
    g_bits = larger(g_bits, GradientBounds::of(gradient).g);
    h_bits = larger(h_bits, GradientBounds::of(gradient).h);
  };
  if (weights == nullptr) {
    for (size_t i = 0; i < count; ++i) put(i, gradient_of(i));
  } else {
    for (size_t i = 0; i < count; ++i) put(i, weighted(gradient_of(i), weights[i]));
  }
  bound = {g_bits, h_bits};
}

void softmax_run(const GradientRows& rows, size_t first, size_t count, GradientBounds* bounds) {
  const auto scores_of = [&](size_t output) { return rows.scores + output * rows.stride + first; };
  double top[kRunRows];
  float total[kRunRows];
  int32_t label[kRunRows];
  for (size_t i = 0; i < count; ++i) {
    top[i] = -kInfinity;
    total[i] = 0;
    label[i] = static_cast<int32_t>(rows.targets[first + i]);
  }
  for (size_t output = 0; output < rows.outputs; ++output) {
    const double* scores = scores_of(output);
    for (size_t i = 0; i < count; ++i) top[i] = larger(top[i], scores[i]);
  }
  for (size_t output = 0; output < rows.outputs; ++output) {
    const double* scores = scores_of(output);
    for (size_t i = 0; i < count; ++i) total[i] += softmax_term(scores[i], top[i]);
  }
  const float curvature = softmax_curvature(rows.outputs);
  for (size_t output = 0; output < rows.outputs; ++output) {
    const double* scores = scores_of(output);
    store(rows.weights ? rows.weights + first : nullptr, count,
          rows.gradients + output * rows.stride + first, bounds[output], [&](size_t i) {
            const float is_label = label[i] == static_cast<int32_t>(output) ? 1.0f : 0.0f;
            return softmax_gradient(softmax_term(scores[i], top[i]) / total[i], is_label,
                                    curvature);
          });
  }
}

void compute(const GradientRows& rows, GradientBounds* bounds) {
  if (rows.loss == Loss::kSoftmax) {
    for (size_t first = 0; first < rows.count; first += kRunRows) {
      softmax_run(rows, first, smaller(kRunRows, rows.count - first), bounds);
    }
    return;
  }
  for (size_t k = 0; k < rows.outputs; ++k) {
    const double* scores = rows.scores + k * rows.stride;
    const double* targets = rows.targets + k * rows.target_stride;
    with_gradient(rows.loss, rows.parameter(k), rows.residual_scale, [&](auto gradient_of) {
      store(rows.weights, rows.count, rows.gradients + k * rows.stride, bounds[k],
            [=](size_t i) { return gradient_of(scores[i], targets[i]); });
    });
  }
}

template <CellFormat Format>
GradientProfile quantize_as(const Quantizer quantizer, const Gradient* gradients, size_t count,
                            RowId first, uint64_t* __restrict cells) {
  int64_t flattened = 0, squares = 0, hessians = 0;
  RowId row = first;
  for (size_t i = 0; i < count; ++i, ++row) {
    const Gradient gradient{gradients[i].g, gradients[i].h};
    const auto own = quantizer.write<Format>(gradient, row, cells + i * words_in(Format));
    flattened += own.flattened;
    squares += own.squares;
    hessians += own.hessians;
  }
  return {flattened, squares, hessians};
}

GradientProfile quantize(const Quantizer& quantizer, const Gradient* gradients, size_t count,
                         RowId first, uint64_t* cells) {
  const auto kernel = quantizer.format == CellFormat::kNarrow ? quantize_as<CellFormat::kNarrow>
                      : quantizer.format == CellFormat::kWide
                          ? quantize_as<CellFormat::kWide>
                          : quantize_as<CellFormat::kUnitHessian>;
  return kernel(quantizer, gradients, count, first, cells);
}

void sum_leaves(const Gradient* gradients, const float* weights, const NodeId* leaves, size_t count,
                LeafScales scales, LeafSums* __restrict sums) {
  // Converting a run first lets that part vectorise, and leaves one paired add for each row.
  using Pair = int64_t __attribute__((vector_size(16), may_alias));
  alignas(64) int64_t fixed[2 * kRunRows];
  for (size_t first = 0; first < count; first += kRunRows) {
    const size_t rows = smaller(kRunRows, count - first);
    for (size_t i = 0; i < rows; ++i) {
      fixed[2 * i] = nearest_integer(gradients[first + i].g * scales.gradient.g);
      fixed[2 * i + 1] = nearest_integer(gradients[first + i].h * scales.gradient.h);
    }
    for_each_read_ahead(leaves + first, rows, [&](size_t i, size_t leaf) {
      *reinterpret_cast<Pair*>(&sums[leaf]) += *reinterpret_cast<Pair*>(&fixed[2 * i]);
    });
  }
  if (weights == nullptr) return;
  for (size_t i = 0; i < count; ++i) {
    sums[leaves[i]].weight += nearest_integer(weights[i] * scales.weight);
  }
}

void add_leaf_values(const double* values, const NodeId* leaves, size_t count,
                     double* __restrict scores) {
  for (size_t i = 0; i < count; ++i) scores[i] += values[leaves[i]];
}

}  // namespace

template <Isa>
GradientKernels GradientKernels::compiled() {
  return {sapwood::compute, sapwood::quantize, sapwood::sum_leaves, sapwood::add_leaf_values};
}
template GradientKernels GradientKernels::compiled<kCompiledIsa>();

}  // namespace sapwood
