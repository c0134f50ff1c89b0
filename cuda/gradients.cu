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
  raise_bounds(bounds + output, bound);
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

__global__ void sketch_gradients(RowPass pass, const Gradient* gradients, const Gradient* weights,
                                 size_t outputs, Gradient* sketch, GradientBounds* bounds) {
  GradientBounds bound;
  pass.for_each([&](RowId row) {
    Gradient own{};
    for (size_t k = 0; k < outputs; ++k)
      own = add_to_sketch(own, gradients[k * pass.rows + row], weights[k]);
    sketch[row] = own;
    bound = bound.joined(GradientBounds::of(own));
  });
  raise_bounds(bounds, bound);
}

__global__ void copy_first_order(RowPass pass, const Gradient* gradients, const float* weights,
                                 RowSample sample, Gradient* copy, GradientBounds* bounds) {
  GradientBounds bound;
  pass.for_each([&](RowId row) {
    const Gradient own =
        first_order(gradients[row], weights ? weights[row] : 1, sample.factor(row));
    copy[row] = own;
    bound = bound.joined(GradientBounds::of(own));
  });
  raise_bounds(bounds, bound);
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

Gradients::Gradients(const Objective& objective, const DeviceTargets& targets)
    : objective_(objective),
      targets_(targets),
      rows_(targets.rows()),
      parameters_(objective.parameters),
      gradients_(rows_ * objective.outputs()),
      normalisers_(std::holds_alternative<SoftmaxGradients>(objective.descriptor->gradients) ? rows_
                                                                                             : 0) {}

size_t Gradients::bytes_per_row(const Objective& objective, const Targets& targets) {
  const bool normalises = std::holds_alternative<SoftmaxGradients>(objective.descriptor->gradients);
  return objective.outputs() * sizeof(Gradient) + DeviceTargets::bytes_per_row(targets) +
         (normalises ? sizeof(Normaliser) : 0);
}

bool Gradients::can_compute() const {
  const LossDescriptor& loss = *objective_.descriptor;
  return loss.has_kernel() ||
         (std::holds_alternative<RankingLoss>(loss.gradients) && targets_.queries());
}

std::vector<GradientBounds> Gradients::compute(const double* scores, RandomKey key) {
  const size_t outputs = objective_.outputs();
  const RowPass pass(rows_, outputs), each_row(rows_);
  const GradientRows rows{objective_.kernel_scale(),
                          outputs,
                          rows_,
                          rows_,
                          scores,
                          targets_.of(0),
                          targets_.weights(),
                          gradients_.data(),
                          parameters_.data(),
                          targets_.host().stride()};
  GradientBounds* bounds = stage_zeros<GradientBounds>(outputs);
  const auto launch_pointwise = [&]<PointwiseGradient * GradientOf>() {
    launch(pointwise_gradients<GradientOf>, pass.grid(), pass, rows, bounds);
  };
  if (!objective_.descriptor->has_kernel()) {
    targets_.queries()->compute_gradients(pair_settings(objective_, key), scores, of(0), bounds);
  } else if (!with_pointwise_gradient(objective_.kernel, launch_pointwise)) {
    launch(normalise, each_row.grid(), each_row, scores, outputs, normalisers_.data());
    launch(softmax_gradients, pass.grid(), pass, rows, normalisers_.data(), bounds);
  }
  return fetch(bounds, outputs);
}

GradientBounds Gradients::sketch(std::span<const Gradient> weights) {
  sketch_.resize(rows_);
  const RowPass pass(rows_);
  GradientBounds* bounds = stage_zeros<GradientBounds>(1);
  launch(sketch_gradients, pass.grid(), pass, of(0), stage(weights), weights.size(), sketch_.data(),
         bounds);
  return fetch(bounds, 1)[0];
}

GradientBounds Gradients::copy_as_first_order(size_t output, RowSample sample) {
  first_order_.resize(rows_);
  const RowPass pass(rows_);
  GradientBounds* bounds = stage_zeros<GradientBounds>(1);
  launch(copy_first_order, pass.grid(), pass, of(output), targets_.weights(), sample,
         first_order_.data(), bounds);
  return fetch(bounds, 1)[0];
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
