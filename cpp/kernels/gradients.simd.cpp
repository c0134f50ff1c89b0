#include "kernels/gradients.hpp"

#include "base/read_ahead.hpp"

namespace sapwood {
namespace {

constexpr size_t kRunRows = 256;

GradientBounds sketch(const Gradient* gradients, size_t stride, const Gradient* weights,
                      size_t outputs, size_t count, Gradient* __restrict sums) {
  for (size_t i = 0; i < count; ++i) sums[i] = {};
  for (size_t output = 0; output < outputs; ++output) {
    const Gradient *own = gradients + output * stride, weight = weights[output];
    for (size_t i = 0; i < count; ++i) {
      const Gradient sum = add_to_sketch({sums[i].g, sums[i].h}, {own[i].g, own[i].h}, weight);
      sums[i].g = sum.g, sums[i].h = sum.h;
    }
  }
  uint32_t g_bits = 0, h_bits = 0;
  for (size_t i = 0; i < count; ++i) {
    const GradientBounds own = GradientBounds::of({sums[i].g, sums[i].h});
    g_bits = larger(g_bits, own.g), h_bits = larger(h_bits, own.h);
  }
  return {g_bits, h_bits};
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
  // Converting a run of rows first lets the conversion vectorise, and leaves one 128-bit add a row.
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
  return {sapwood::sketch, sapwood::quantize, sapwood::sum_leaves, sapwood::add_leaf_values};
}
template GradientKernels GradientKernels::compiled<kCompiledIsa>();

}  // namespace sapwood
