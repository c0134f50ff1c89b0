// The targets, weights and queries of a set of rows, on the GPU.
#pragma once

#include <optional>

#include "ranking.cuh"

namespace sapwood::cuda {

class DeviceTargets {
 public:
  explicit DeviceTargets(const Targets& targets)
      : host_(targets), values_(targets.values()), weights_(targets.weights()) {
    if (DeviceQueries::can_hold(targets.queries()))
      queries_.emplace(targets.queries(), values_.data(), weights_.data());
  }

  static size_t bytes_per_row(const Targets& targets) {
    return targets.count() * sizeof(double) + (targets.weighted() ? sizeof(float) : 0) +
           (DeviceQueries::can_hold(targets.queries()) ? DeviceQueries::kBytesPerRow : 0);
  }

  const Targets& host() const { return host_; }
  size_t rows() const { return host_.rows(); }
  const double* of(size_t output) const { return values_.data() + output * host_.stride(); }
  const float* weights() const { return weights_.data(); }  // null if there are none

  // Null if there are none, or if one is too large.
  const DeviceQueries* queries() const { return queries_ ? &*queries_ : nullptr; }

 private:
  const Targets& host_;
  DeviceArray<double> values_;
  DeviceArray<float> weights_;
  std::optional<DeviceQueries> queries_;
};

}  // namespace sapwood::cuda
