// The quantiles of each leaf's residuals on the GPU, for the absolute, Huber and quantile losses.
//
// The radix selection is that of base/quantiles.hpp. Every digit is chosen on the GPU, so that the
// host waits once, for the result.
#pragma once

#include "learn/leaf_values.hpp"
#include "runtime.cuh"

namespace sapwood::cuda {

// It borrows `histograms`, as scratch space.
std::unique_ptr<LeafResiduals> make_residuals(const Targets& targets, const LeafRows& rows,
                                              size_t nodes, DeviceArray<int64_t>& histograms);

}  // namespace sapwood::cuda
