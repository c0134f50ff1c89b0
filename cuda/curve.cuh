// The area under a ROC or precision-recall curve, on the GPU. CUB sorts and adds up the rows.
#pragma once

#include "learn/curve.hpp"
#include "targets.cuh"

namespace sapwood::cuda {

// It keeps its arrays between rounds.
class Curve {
 public:
  // Two copies of the keys and weights, the points, and under a byte of CUB's scratch.
  static constexpr size_t kBytesPerRow = 4 * sizeof(uint64_t) + sizeof(CurvePoint) + 1;

  // Under the curve of all_metrics()[metric]. `scores` are those of one output.
  CurveTotals totals(size_t metric, const DeviceTargets& targets, size_t output,
                     const double* scores);

 private:
  DeviceArray<uint64_t> keys_[2];
  DeviceArray<int64_t> weights_[2];
  DeviceArray<CurvePoint> points_;
  DeviceArray<std::byte> scratch_;
};

}  // namespace sapwood::cuda
