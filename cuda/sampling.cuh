// GOSS and MVS on the GPU.
#pragma once

#include "learn/sampling.hpp"
#include "runtime.cuh"

namespace sapwood::cuda {

class Sampler final : public GradientSampler {
 public:
  // It borrows the gradients, which are by output and then row.
  Sampler(Gradient* gradients, size_t rows, size_t outputs)
      : all_{gradients, rows, outputs}, factors_(rows) {}

  Totals totals() override;
  std::vector<int64_t> count_norms(double step) override;
  SampledGradients keep_rows(KeepRule rule, RandomKey key) override;

  struct AllGradients {
    Gradient* first;
    size_t rows, outputs;

    __device__ Gradient& at(size_t output, RowId row) const { return first[output * rows + row]; }
  };

 private:
  AllGradients all_;
  DeviceArray<float> factors_;  // each row's norm, and then its sampling weight
  DeviceArray<int64_t> counts_;
};

}  // namespace sapwood::cuda
