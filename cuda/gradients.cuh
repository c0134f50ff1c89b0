// The rows' gradients on the GPU.
#pragma once

#include "block.cuh"
#include "learn/engine.hpp"
#include "targets.cuh"

namespace sapwood::cuda {

// One output's gradients as a tree's histograms sum them. They are quantized each time that they
// are read, which costs little beside the read and takes no memory.
struct QuantizedGradients {
  Quantizer quantizer;
  const Gradient* gradients;

  __device__ Gradient unrounded(RowId row) const {
    return bits_as<Gradient>(__ldg(reinterpret_cast<const Word*>(gradients) + row));
  }
  __device__ Sums operator[](RowId row) const { return quantizer.round(unrounded(row), row); }
};

// Raises `all` to cover each lane's bounds. The whole warp must call it.
__device__ inline void raise_bounds(GradientBounds* all, GradientBounds own) {
  own = warp_reduce(own, [](GradientBounds a, GradientBounds b) { return a.joined(b); });
  if (lane() != 0) return;
  atomicMax(&all->g, own.g);
  atomicMax(&all->h, own.h);
}

class Gradients {
 public:
  Gradients(const Objective& objective, const DeviceTargets& targets);

  // False for a custom loss, and for a ranking loss if a query is too large.
  bool can_compute() const;

  static size_t bytes_per_row(const Objective& objective, const Targets& targets);

  // `scores` is on the device. Returns each output's bound.
  std::vector<GradientBounds> compute(const double* scores, RandomKey key);

  // Uploads all the gradients.
  void assign(std::span<const Gradient> from_host) { gradients_.write(0, from_host); }

  // These three are as Engine's.
  GradientBounds sketch(std::span<const Gradient> weights);
  GradientBounds copy_as_first_order(size_t output, RowSample sample);
  GradientProfile quantize(size_t output, const Quantizer& quantizer);

  Gradient* of(size_t output) const {
    if (output == kSketch) return sketch_.data();
    return output == kFirstOrderCopy ? first_order_.data() : gradients_.data() + output * rows_;
  }
  const QuantizedGradients& quantized() const { return quantized_; }

  // A row's largest score, and the softmax denominator relative to it.
  struct Normaliser {
    double top;
    float total;
  };

 private:
  const Objective& objective_;
  const DeviceTargets& targets_;
  size_t rows_;
  DeviceArray<double> parameters_;
  DeviceArray<Gradient> gradients_, first_order_, sketch_;
  DeviceArray<Normaliser> normalisers_;
  QuantizedGradients quantized_{};
};

}  // namespace sapwood::cuda
