// The built-in metrics on the GPU.
#pragma once

#include "curve.cuh"
#include "learn/metrics.hpp"
#include "scores.cuh"

namespace sapwood::cuda {

class Metrics final : public DeviceScores {
 public:
  // It borrows all three.
  Metrics(const Objective& objective, ScoredRows& scored, const DeviceTargets& targets)
      : objective_(objective), scored_(scored), targets_(targets) {}

  static size_t bytes_per_row(const Objective& objective, bool has_curve);

  std::vector<double> sum_terms(size_t metric, std::span<const double> parameters) override;
  CurveTotals curve_totals(size_t metric, size_t output) override;
  std::optional<double> mean_over_queries(const QueryMetric& metric) override;
  std::span<const double> on_host() override { return scored_.copy_scores_to_host(); }
  void keep() override;
  std::vector<double> kept() const override { return kept_.read(); }

  // A row's predictions of a target are `width` numbers, at these strides from `first`.
  struct Predictions {
    const double* first;
    size_t target_stride, row_stride, width;
  };

 private:
  Predictions predict();

  const Objective& objective_;
  ScoredRows& scored_;
  const DeviceTargets& targets_;
  DeviceArray<double> linked_, kept_;
  Curve curve_;
};

}  // namespace sapwood::cuda
