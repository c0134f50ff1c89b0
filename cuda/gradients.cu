#include "block.cuh"
#include "gradients.cuh"
#include "learn/loss_kernels.hpp"
#include "learn/losses.hpp"

namespace sapwood::cuda {
namespace {

using Normaliser = Gradients::Normaliser;

__global__ void normalise(RowPass pass, const double* scores, size_t outputs, Normaliser* out) {
  pass.for_each([&](RowId row) {
    Normaliser own{-kInfinity, 0};
    for (size_t k = 0; k < outputs; ++k) own.top = larger(own.top, scores[k * pass.rows + row]);
    for (size_t k = 0; k < outputs; ++k)
      own.total += softmax_term(scores[k * pass.rows + row], own.top);
    out[row] = own;
  });
}

// Stores gradient_of(row, score, target), weighted, for this block's output.
template <class GradientOf>
__device__ void store(RowPass pass, const GradientRows& rows, GradientBounds* bounds,
                      const GradientOf& gradient_of) {
  const size_t output = pass.layer(), offset = output * rows.stride;
  GradientBounds bound;
  pass.for_each([&](RowId row) {
    Gradient gradient = gradient_of(row, rows.scores[offset + row],
                                    rows.targets[output * rows.target_stride + row]);
    if (rows.weights) gradient = weighted(gradient, rows.weights[row]);
    rows.gradients[offset + row] = gradient;
    bound = bound.joined(GradientBounds::of(gradient));
  });
  bound = warp_reduce(bound, [](GradientBounds a, GradientBounds b) { return a.joined(b); });
  if (lane() != 0) return;
  atomicMax(&bounds[output].g, bound.g);
  atomicMax(&bounds[output].h, bound.h);
}

template <PointwiseGradient* GradientOf>
__global__ void pointwise_gradients(RowPass pass, GradientRows rows, GradientBounds* bounds) {
  const double parameter = rows.parameters[pass.layer()];
  store(pass, rows, bounds, [&](RowId, double score, double target) {
    return GradientOf(score, target, parameter, rows.scale);
  });
}

__global__ void softmax_gradients(RowPass pass, GradientRows rows, const Normaliser* normalisers,
                                  GradientBounds* bounds) {
  store(pass, rows, bounds, [&](RowId row, double score, double label) {
    return softmax_gradient(softmax_term(score, normalisers[row].top) / normalisers[row].total,
                            label == static_cast<double>(pass.layer()) ? 1.0f : 0.0f,
                            softmax_curvature(rows.outputs));
  });
}

template <CellFormat Format>
__global__ void profile_as(RowPass pass, QuantizedGradients gradients, GradientProfile* profile) {
  GradientProfile own;
  pass.for_each([&](RowId row) {
    uint64_t cell[words_in(Format)];
    own = own + gradients.quantizer.write<Format>(gradients.unrounded(row), row, cell);
  });
  own = warp_sum(own);
  if (lane() != 0) return;
  atomic_add(&profile->flattened, own.flattened);
  atomic_add(&profile->squares, own.squares);
  atomic_add(&profile->hessians, own.hessians);
}

}  // namespace

Gradients::Gradients(const Objective& objective, const Targets& targets)
    : objective_(objective),
      rows_(targets.rows()),
      target_stride_(targets.stride()),
      targets_(targets.values()),
      parameters_(objective.parameters),
      weights_(targets.weights()),
      gradients_(rows_ * objective.outputs()),
      normalisers_(std::holds_alternative<SoftmaxGradients>(objective.descriptor->gradients) ? rows_
                                                                                             : 0) {}

size_t Gradients::bytes_per_row(const Objective& objective, const Targets& targets) {
  const bool normalises = std::holds_alternative<SoftmaxGradients>(objective.descriptor->gradients);
  return objective.outputs() * sizeof(Gradient) + targets.count() * sizeof(double) +
         (targets.weighted() ? sizeof(float) : 0) + (normalises ? sizeof(Normaliser) : 0);
}

std::vector<GradientBounds> Gradients::compute(const double* scores) {
  const size_t outputs = objective_.outputs();
  const RowPass pass(rows_, outputs), each_row(rows_);
  const GradientRows rows{objective_.kernel_scale(),
                          outputs,
                          rows_,
                          rows_,
                          scores,
                          targets_.data(),
                          weights(),
                          gradients_.data(),
                          parameters_.data(),
                          target_stride_};
  GradientBounds* bounds = stage_zeros<GradientBounds>(outputs);
  const auto launch_pointwise = [&]<PointwiseGradient * GradientOf>() {
    launch(pointwise_gradients<GradientOf>, pass.grid(), pass, rows, bounds);
  };
  if (!with_pointwise_gradient(objective_.kernel, launch_pointwise)) {
    launch(normalise, each_row.grid(), each_row, scores, outputs, normalisers_.data());
    launch(softmax_gradients, pass.grid(), pass, rows, normalisers_.data(), bounds);
  }
  return fetch(bounds, outputs);
}

void Gradients::edit(Range outputs, FunctionRef<void(std::span<Gradient>)> change) {
  gradients_.read({outputs.begin * rows_, outputs.end * rows_}, on_host_);
  change(on_host_);
  gradients_.write(outputs.begin * rows_, on_host_);
}

GradientProfile Gradients::quantize(size_t output, const Quantizer& quantizer) {
  quantized_ = {quantizer, of(output)};
  const auto kernel = quantizer.format == CellFormat::kNarrow ? &profile_as<CellFormat::kNarrow>
                      : quantizer.format == CellFormat::kWide
                          ? &profile_as<CellFormat::kWide>
                          : &profile_as<CellFormat::kUnitHessian>;
  const RowPass pass(rows_);
  GradientProfile* profile = stage_zeros<GradientProfile>(1);
  launch(kernel, pass.grid(), pass, quantized_, profile);
  return fetch(profile, 1)[0];
}

}  // namespace sapwood::cuda
