#include "learn/loss_kernels.hpp"

#include "learn/metric_table.hpp"
#include "model/link.hpp"

namespace sapwood {
namespace {

constexpr size_t kRunRows = 256;

// Stores gradient_of(i), weighted, for a run of one output's rows.
template <class GradientOf>
void store(const float* weights, size_t count, Gradient* __restrict out, GradientBounds& bound,
           const GradientOf& gradient_of) {
  uint32_t g_bits = bound.g, h_bits = bound.h;
  const auto put = [&](size_t i, Gradient gradient) {
    out[i].g = gradient.g;
    out[i].h = gradient.h;
    g_bits = larger(g_bits, GradientBounds::of(gradient).g);
    h_bits = larger(h_bits, GradientBounds::of(gradient).h);
  };
  if (weights == nullptr) {
    for (size_t i = 0; i < count; ++i) put(i, gradient_of(i));
  } else {
    for (size_t i = 0; i < count; ++i) put(i, weighted(gradient_of(i), weights[i]));
  }
  bound = {g_bits, h_bits};
}

void softmax_run(const GradientRows& rows, size_t first, size_t count, GradientBounds* bounds) {
  const auto scores_of = [&](size_t output) { return rows.scores + output * rows.stride + first; };
  double top[kRunRows];
  float total[kRunRows];
  int32_t label[kRunRows];
  for (size_t i = 0; i < count; ++i) {
    top[i] = -kInfinity;
    total[i] = 0;
    label[i] = static_cast<int32_t>(rows.targets[first + i]);
  }
  for (size_t output = 0; output < rows.outputs; ++output) {
    const double* scores = scores_of(output);
    for (size_t i = 0; i < count; ++i) top[i] = larger(top[i], scores[i]);
  }
  for (size_t output = 0; output < rows.outputs; ++output) {
    const double* scores = scores_of(output);
    for (size_t i = 0; i < count; ++i) total[i] += softmax_term(scores[i], top[i]);
  }
  const float curvature = softmax_curvature(rows.outputs);
  for (size_t output = 0; output < rows.outputs; ++output) {
    const double* scores = scores_of(output);
    store(rows.weights ? rows.weights + first : nullptr, count,
          rows.gradients + output * rows.stride + first, bounds[output], [&](size_t i) {
            const float is_label = label[i] == static_cast<int32_t>(output) ? 1.0f : 0.0f;
            return softmax_gradient(softmax_term(scores[i], top[i]) / total[i], is_label,
                                    curvature);
          });
  }
}

void gradients(size_t loss, const GradientRows& rows, GradientBounds* bounds) {
  const bool is_pointwise = with_pointwise_gradient(loss, [&]<PointwiseGradient * GradientOf>() {
    for (size_t k = 0; k < rows.outputs; ++k) {
      const double* scores = rows.scores + k * rows.stride;
      const double* targets = rows.targets + k * rows.target_stride;
      const double parameter = rows.parameters[k], scale = rows.scale;
      store(rows.weights, rows.count, rows.gradients + k * rows.stride, bounds[k],
            [=](size_t i) { return GradientOf(scores[i], targets[i], parameter, scale); });
    }
  });
  if (is_pointwise) return;
  for (size_t first = 0; first < rows.count; first += kRunRows)
    softmax_run(rows, first, smaller(kRunRows, rows.count - first), bounds);
}

// The link has a loop of its own, which is vectorised whatever the term.
void binary_terms(size_t metric, const double* scores, const double* y, double parameter,
                  size_t count, double* __restrict terms) {
  for (size_t first = 0; first < count; first += kRunRows) {
    const size_t rows = smaller(kRunRows, count - first);
    double probabilities[kRunRows][2];
    for (size_t i = 0; i < rows; ++i) {
      double own[2] = {scores[first + i]};
      apply_link(Link::kLogistic, own, 2);
      probabilities[i][0] = own[0], probabilities[i][1] = own[1];
    }
    with_metric_function<MetricTerm>(metric, [&]<MetricTerm * Term>() {
      for (size_t i = 0; i < rows; ++i)
        terms[first + i] = Term({probabilities[i], 2, y[first + i], parameter});
    });
  }
}

// As apply_link, with a row in each lane. The probabilities are by class, kSoftmaxRows apart.
void softmax_by_lane(const double* scores, size_t stride, size_t classes, size_t rows,
                     double* __restrict probabilities) {
  constexpr size_t kRows = LossKernels::kSoftmaxRows;
  double top[kRows], total[kRows] = {};
  for (size_t i = 0; i < rows; ++i) top[i] = scores[i];
  for (size_t k = 1; k < classes; ++k) {
    for (size_t i = 0; i < rows; ++i) top[i] = larger(top[i], scores[k * stride + i]);
  }
  for (size_t k = 0; k < classes; ++k) {
    for (size_t i = 0; i < rows; ++i)
      total[i] += probabilities[k * kRows + i] = exp_negative(scores[k * stride + i] - top[i]);
  }
  for (size_t k = 0; k < classes; ++k) {
    for (size_t i = 0; i < rows; ++i) probabilities[k * kRows + i] /= total[i];
  }
}

void softmax_terms(size_t metric, const double* scores, size_t stride, size_t classes,
                   const double* y, double parameter, size_t count, double* scratch,
                   double* terms) {
  constexpr size_t kRows = LossKernels::kSoftmaxRows;
  double* const of_row = scratch + classes * kRows;
  for (size_t first = 0; first < count; first += kRows) {
    const size_t rows = smaller(kRows, count - first);
    softmax_by_lane(scores + first, stride, classes, rows, scratch);
    with_metric_function<MetricTerm>(metric, [&]<MetricTerm * Term>() {
      for (size_t i = 0; i < rows; ++i) {
        for (size_t k = 0; k < classes; ++k) of_row[k] = scratch[k * kRows + i];
        terms[first + i] = Term({of_row, classes, y[first + i], parameter});
      }
    });
  }
}

}  // namespace

template <Isa>
LossKernels LossKernels::compiled() {
  return {sapwood::gradients, sapwood::binary_terms, sapwood::softmax_terms};
}
template LossKernels LossKernels::compiled<kCompiledIsa>();

}  // namespace sapwood
