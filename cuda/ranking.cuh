// Ranking gradients and metrics on the GPU. One warp works on each query.
#pragma once

#include "learn/ranked_query.hpp"
#include "runtime.cuh"

namespace sapwood::cuda {

class DeviceQueries {
 public:
  // A warp sorts by comparing all pairs of rows, so the host is faster on a larger query.
  static constexpr size_t kMostRows = 4096;

  // Whether there are queries, and none is too large.
  static bool can_hold(const Queries& queries);

  // `relevance` and the optional `weights` are borrowed. They and the other pointers of this class
  // are to the device's memory.
  DeviceQueries(const Queries& queries, const double* relevance, const float* weights);

  // Also raises `bounds` to cover the gradients.
  void compute_gradients(const PairSettings& pairs, const double* scores, Gradient* gradients,
                         GradientBounds* bounds) const;

  double mean_of(const QueryMetric& metric, const double* scores) const;

  struct alignas(16) SortKey {
    uint64_t first, second;
  };
  struct View;

  static constexpr size_t kBytesPerRow =
      sizeof(RowId) + sizeof(Document) + sizeof(SortKey) + sizeof(double);

 private:
  View view(const double* scores) const;

  const double* relevance_;
  const float* weights_;
  DeviceArray<RowId> rows_;       // by query
  DeviceArray<uint32_t> starts_;  // of each query in rows_, and then the end
  DeviceArray<double> query_weights_, query_values_;

  // Workspace, laid out as rows_ is.
  DeviceArray<Document> documents_;
  DeviceArray<SortKey> keys_;
  DeviceArray<double> gains_;
};

}  // namespace sapwood::cuda
