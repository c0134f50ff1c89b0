#include "block.cuh"
#include "gradients.cuh"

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

__global__ void compute_gradients(RowPass pass, GradientRows rows, const Normaliser* normalisers,
                                  GradientBounds* bounds) {
  const size_t output = pass.layer(), offset = output * rows.stride;
  GradientBounds bound;
  pass.for_each([&](RowId row) {
    const double score = rows.scores[offset + row],
                 target = rows.targets[output * rows.target_stride + row];
    Gradient gradient{};
    if (rows.loss == Loss::kSoftmax) {
      gradient = softmax_gradient(
          softmax_term(score, normalisers[row].top) / normalisers[row].total,
          target == static_cast<double>(output) ? 1.0f : 0.0f, softmax_curvature(rows.outputs));
    } else {
      with_gradient(rows.loss, rows.parameter(output), rows.residual_scale,
                    [&](auto gradient_of) { gradient = gradient_of(score, target); });
    }
    if (rows.weights) gradient = weighted(gradient, rows.weights[row]);
    rows.gradients[offset + row] = gradient;
    bound = bound.joined(GradientBounds::of(gradient));
  });
  bound = warp_reduce(bound, [](GradientBounds a, GradientBounds b) { return a.joined(b); });
  if (lane() != 0) return;
  atomicMax(&bounds[output].g, bound.g);
  atomicMax(&bounds[output].h, bound.h);
}

template <CellFormat Format>
__global__ void quantize_as(RowPass pass, Quantizer quantizer, const Gradient* gradients,
                            uint64_t* cells, GradientProfile* profile) {
  GradientProfile own;
  pass.for_each([&](RowId row) {
    own = own + quantizer.write<Format>(gradients[row], row, cells + row * words_in(Format));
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
      normalisers_(objective.loss == Loss::kSoftmax ? rows_ : 0),
      cells_(rows_ * (objective.constant_hessian && !targets.weighted()
                          ? 1
                          : words_in(CellFormat::kWide))) {}

std::vector<GradientBounds> Gradients::compute(const double* scores) {
  const size_t outputs = objective_.outputs();
  const RowPass normalised(normalisers_.size()), pass(rows_, outputs);
  launch(normalise, normalised.grid(), normalised, scores, outputs, normalisers_.data());
  launch(compute_gradients, pass.grid(), pass,
         {objective_.loss, objective_.kernel_scale(), outputs, rows_, rows_, scores,
          targets_.data(), weights(), gradients_.data(), parameters_.data(), target_stride_},
         normalisers_.data(), bounds_.zeroed(outputs));
  return bounds_.read();
}

void Gradients::edit(Range outputs, FunctionRef<void(std::span<Gradient>)> change) {
  gradients_.read({outputs.begin * rows_, outputs.end * rows_}, on_host_);
  change(on_host_);
  gradients_.write(outputs.begin * rows_, on_host_);
}

GradientProfile Gradients::quantize(size_t output, const Quantizer& quantizer) {
  format_ = quantizer.format;
  cells_.resize(rows_ * words_in(format_));
  const auto kernel = format_ == CellFormat::kNarrow ? &quantize_as<CellFormat::kNarrow>
                      : format_ == CellFormat::kWide ? &quantize_as<CellFormat::kWide>
                                                     : &quantize_as<CellFormat::kUnitHessian>;
  const RowPass pass(rows_);
  launch(kernel, pass.grid(), pass, quantizer, of(output), cells_.data(), profile_.zeroed(1));
  return profile_.read()[0];
}

}  // namespace sapwood::cuda
