#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "curve.cuh"
#include "learn/metric_table.hpp"
#include "table.cuh"
#include "totals.cuh"

namespace sapwood::cuda {
namespace {

__global__ void key_rows(RowPass pass, const double* scores, const double* y, const float* weights,
                         CurveSteps steps, uint64_t* keys, int64_t* signed_weights) {
  pass.for_each([&](RowId row) {
    keys[row] = order_key(-scores[row]);
    signed_weights[row] = steps.signed_weight(y[row], weights ? weights[row] : 1);
  });
}

__global__ void write_steps(RowPass pass, const int64_t* signed_weights, CurvePoint* steps) {
  pass.for_each([&](RowId row) { steps[row] = CurveSteps::step(signed_weights[row]); });
}

// The last of the rows that share a score has the area for them all.
template <CurveArea* Area>
struct AreaTerms {
  static constexpr bool kGrouped = false;

  const uint64_t* keys;
  const CurvePoint* points;
  uint32_t rows;

  template <class Add>
  __device__ void operator()(uint32_t, RowId last, const Add& add) const {
    const uint64_t key = keys[last];
    if (last + 1 < rows && keys[last + 1] == key) return;
    const RowId first = last > 0 && keys[last - 1] == key ? count_below(keys, last, key) : last;
    add(Area(first > 0 ? points[first - 1] : CurvePoint{}, points[last]), 0);
  }
};

// A CUB algorithm is called twice, and first only says how much memory it needs.
template <class Algorithm>
void run_in(DeviceArray<std::byte>& scratch, const Algorithm& algorithm) {
  size_t bytes = 0;
  check(algorithm(nullptr, bytes), "sorting scores");
  scratch.resize(bytes);
  check(algorithm(scratch.data(), bytes), "sorting scores");
}

}  // namespace

CurveTotals Curve::totals(size_t metric, const DeviceTargets& targets, size_t output,
                          const double* scores) {
  const RowPass pass = summing_pass(targets.rows());
  for (const int side : {0, 1}) keys_[side].resize(pass.rows), weights_[side].resize(pass.rows);
  points_.resize(pass.rows);
  cub::DoubleBuffer<uint64_t> keys(keys_[0].data(), keys_[1].data());
  cub::DoubleBuffer<int64_t> weights(weights_[0].data(), weights_[1].data());

  launch(key_rows, pass.grid(), pass, scores, targets.of(output), targets.weights(),
         CurveSteps(targets.host()), keys.Current(), weights.Current());
  run_in(scratch_, [&](void* memory, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(memory, bytes, keys, weights, pass.rows, 0, 64,
                                           cudaStreamPerThread);
  });
  launch(write_steps, pass.grid(), pass, weights.Current(), points_.data());
  run_in(scratch_, [&](void* memory, size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(memory, bytes, points_.data(), points_.data(), pass.rows,
                                         cudaStreamPerThread);
  });

  const std::span<const CurvePoint> end = download(points_.data() + pass.rows - 1, 1);
  double area = 0;
  with_metric_function<CurveArea>(metric, [&]<CurveArea * Area>() {
    const AreaTerms<Area> terms{keys.Current(), points_.data(), pass.rows};
    area = sums_of_terms(pass.rows, 1, terms)[0];
  });
  return {area, end[0]};
}

}  // namespace sapwood::cuda
