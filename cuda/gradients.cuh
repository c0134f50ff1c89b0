// The rows' gradients on the GPU.
#pragma once

#include "block.cuh"
#include "kernels/gradients.hpp"
#include "learn/objective.hpp"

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

class Gradients {
 public:
  Gradients(const Objective& objective, const Targets& targets);

  static size_t bytes_per_row(const Objective& objective, const Targets& targets);

  // `scores` is on the device. Returns each output's bound.
  std::vector<GradientBounds> compute(const double* scores);

  // Copies some outputs' gradients to the host and back.
  void edit(Range outputs, FunctionRef<void(std::span<Gradient>)> change);

  GradientProfile quantize(size_t output, const Quantizer& quantizer);

  const Gradient* of(size_t output) const { return gradients_.data() + output * rows_; }
  const float* weights() const { return weights_.data(); }  // null if there are none
  const QuantizedGradients& quantized() const { return quantized_; }

  // A row's largest score, and the softmax denominator relative to it.
  struct Normaliser {
    double top;
    float total;
  };

 private:
  const Objective& objective_;
  size_t rows_, target_stride_;
  DeviceArray<double> targets_, parameters_;
  DeviceArray<float> weights_;
  DeviceArray<Gradient> gradients_;
  DeviceArray<Normaliser> normalisers_;
  std::vector<Gradient> on_host_;
  QuantizedGradients quantized_{};
};

}  // namespace sapwood::cuda
