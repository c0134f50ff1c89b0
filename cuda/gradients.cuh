// The rows' gradients on the GPU, and their quantized cells.
#pragma once

#include "kernels/histogram.hpp"
#include "learn/objective.hpp"
#include "runtime.cuh"

namespace sapwood::cuda {

class Gradients {
 public:
  Gradients(const Objective& objective, const Targets& targets);

  // `scores` is on the device. Returns each output's bound.
  std::vector<GradientBounds> compute(const double* scores);

  // Copies some outputs' gradients to the host and back.
  void edit(Range outputs, FunctionRef<void(std::span<Gradient>)> change);

  GradientProfile quantize(size_t output, const Quantizer& quantizer);

  const Gradient* of(size_t output) const { return gradients_.data() + output * rows_; }
  const float* weights() const { return weights_.data(); }  // null if there are none
  RowCells cells() const { return {format_, cells_.data()}; }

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
  DeviceArray<uint64_t> cells_;
  std::vector<Gradient> on_host_;
  CellFormat format_ = CellFormat::kWide;
  DeviceArray<GradientBounds> bounds_;
  DeviceArray<GradientProfile> profile_;
};

}  // namespace sapwood::cuda
