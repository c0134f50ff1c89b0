#include "learn/metric_table.hpp"
#include "metrics.cuh"
#include "model/link.hpp"
#include "totals.cuh"

namespace sapwood::cuda {
namespace {

// Each layer links `outputs` of each row's scores, and writes `width` numbers for the row.
__global__ void link_scores(RowPass pass, Link link, const double* scores, size_t outputs,
                            size_t width, double* linked) {
  const size_t first = size_t{pass.layer()} * pass.rows;
  pass.for_each([&](RowId row) {
    double* own = linked + (first + row) * width;
    for (size_t k = 0; k < outputs; ++k) own[k] = scores[first * outputs + k * pass.rows + row];
    apply_link(link, own, width);
  });
}

// Each target is a layer.
template <MetricTerm* Term>
struct WeightedTerms {
  static constexpr bool kGrouped = false;

  Metrics::Predictions predictions;
  const double* y;
  size_t y_stride;
  const float* weights;
  const double* parameters;

  template <class Add>
  __device__ void operator()(uint32_t target, RowId row, const Add& add) const {
    const double* own =
        predictions.first + target * predictions.target_stride + row * predictions.row_stride;
    const double term =
        Term({own, predictions.width, y[target * y_stride + row], parameters[target]});
    add(weights ? term * weights[row] : term, 0);
  }
};

}  // namespace

// The predictions, unless they are the scores, and a regressor's kept scores.
size_t Metrics::bytes_per_row(const Objective& objective, bool has_curve) {
  const size_t outputs = objective.outputs();
  const size_t linked = objective.link == Link::kIdentity ? 0
                        : objective.link == Link::kLogisticEach
                            ? 2 * outputs
                            : linked_width(objective.link, outputs);
  return (linked + (task_of(objective.goal) == LossTask::kRegression ? outputs : 0)) *
             sizeof(double) +
         (has_curve ? Curve::kBytesPerRow : 0);
}

Metrics::Predictions Metrics::predict() {
  const size_t rows = targets_.rows(), outputs = objective_.outputs();
  if (objective_.link == Link::kIdentity) return {scored_.scores(), rows, 1, 1};

  // Under kLogisticEach, each output is scored as a classifier of two classes.
  const bool is_each = objective_.link == Link::kLogisticEach;
  const Link link = is_each ? Link::kLogistic : objective_.link;
  const size_t layers = is_each ? outputs : 1, width = linked_width(link, outputs / layers);
  linked_.resize(layers * rows * width);
  const RowPass pass = summing_pass(rows, layers);
  launch(link_scores, pass.grid(), pass, link, scored_.scores(), outputs / layers, width,
         linked_.data());
  if (objective_.goal.classes == 0) return {linked_.data(), 1, width, 1};
  return {linked_.data(), rows * width, width, width};
}

std::vector<double> Metrics::sum_terms(size_t metric, std::span<const double> parameters) {
  const Predictions predictions = predict();
  std::vector<double> sums;
  with_metric_function<MetricTerm>(metric, [&]<MetricTerm * Term>() {
    const WeightedTerms<Term> terms{predictions, targets_.of(0), targets_.host().stride(),
                                    targets_.weights(), stage(parameters)};
    sums = sums_of_terms(targets_.rows(), parameters.size(), terms);
  });
  return sums;
}

CurveTotals Metrics::curve_totals(size_t metric, size_t output) {
  return curve_.totals(metric, targets_, output, scored_.scores() + output * targets_.rows());
}

std::optional<double> Metrics::mean_over_queries(const QueryMetric& metric) {
  if (!targets_.queries()) return std::nullopt;
  return targets_.queries()->mean_of(metric, scored_.scores());
}

void Metrics::keep() {
  kept_.resize(targets_.rows() * objective_.outputs());
  detail::copy(kept_.data(), scored_.scores(), kept_.size() * sizeof(double),
               cudaMemcpyDeviceToDevice);
}

}  // namespace sapwood::cuda
