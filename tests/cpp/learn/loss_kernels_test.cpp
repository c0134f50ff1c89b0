#include "learn/loss_kernels.hpp"

#include <cmath>

#include "learn/loss_descriptor.hpp"
#include "learn/metric_table.hpp"
#include "model/link.hpp"
#include "support/harness.hpp"
#include "support/machine.hpp"
#include "support/rng.hpp"

namespace sapwood::test {
namespace {

// The gradient and the Hessian: from the textbook formulas for log loss and squared error, and
// otherwise from a plain call to the descriptor's function.
std::pair<double, double> derivatives(const LossDescriptor& loss, const GradientRows& rows,
                                      size_t output, size_t row) {
  const double score = rows.scores[output * rows.stride + row], y = rows.targets[row];
  if (loss.name == "squared_error") return {(score - y) * rows.scale, 1};
  if (loss.task == LossTask::kRegression) {
    const auto [g, h] =
        std::get<PointwiseGradient*>(loss.gradients)(score, y, rows.parameters[output], rows.scale);
    return {g, h};
  }
  if (loss.task == LossTask::kBinary) {
    const double p = 1 / (1 + std::exp(-score));
    return {p - y, p * (1 - p)};
  }
  double total = 0;
  for (size_t k = 0; k < rows.outputs; ++k) total += std::exp(rows.scores[k * rows.stride + row]);
  const double p = std::exp(score) / total, classes = static_cast<double>(rows.outputs);
  return {p - (y == static_cast<double>(output)), classes / (classes - 1) * p * (1 - p)};
}

void check_gradients(Isa isa, size_t index, GradientRows rows) {
  const LossDescriptor& loss = all_losses()[index];
  std::vector<Gradient> portable(rows.outputs * rows.stride), found = portable;
  std::vector<GradientBounds> unused(rows.outputs), bounds(rows.outputs);
  rows.gradients = portable.data();
  kernels_for<LossKernels>(Isa::kPortable).gradients(index, rows, unused.data());
  rows.gradients = found.data();
  kernels_for<LossKernels>(isa).gradients(index, rows, bounds.data());
  for (size_t output = 0; output < rows.outputs; ++output) {
    Gradient largest{0, 0};
    for (size_t row = 0; row < rows.count; ++row) {
      const size_t at = output * rows.stride + row;
      const double weight = rows.weights ? rows.weights[row] : 1;
      const auto [g, h] = derivatives(loss, rows, output, row);
      // Softmax subtracts from 1, so its error is absolute.
      const double floor = loss.task == LossTask::kMulticlass ? 1e-6 : 1e-14;
      CHECK_NEAR(found[at].g / weight, g, 2e-6 * std::abs(g) + floor);
      CHECK_NEAR(found[at].h / weight, h, 2e-6 * h + floor);
      CHECK(found[at].g == portable[at].g && found[at].h == portable[at].h);
      largest = {std::max(largest.g, std::abs(found[at].g)), std::max(largest.h, found[at].h)};
    }
    CHECK_EQ(bits_as<float>(bounds[output].g), largest.g);
    CHECK_EQ(bits_as<float>(bounds[output].h), largest.h);
    CHECK_EQ(found[output * rows.stride + rows.count].h, 0.0f);
  }
}

TEST(gradients_follow_their_formulas_with_the_same_bits_everywhere) {
  Rng rng(1);
  for (size_t index = 0; index < all_losses().size(); ++index) {
    const LossDescriptor& loss = all_losses()[index];
    if (!loss.has_kernel()) continue;
    for (const size_t count : {0, 1, 7, 17, 255, 256, 257, 1001}) {
      const Note note(loss.name, " and ", count, " rows");
      const size_t outputs = loss.task == LossTask::kMulticlass ? 5 : 2, stride = count + 3;
      std::vector<double> scores(outputs * stride), targets(count), parameters(outputs);
      std::vector<float> weights(count);
      for (double& score : scores) score = 5 * rng.bell();
      for (double& y : targets)
        y = static_cast<double>(rng.below(loss.task == LossTask::kBinary ? 2 : 5));
      for (double& parameter : parameters)
        parameter = rng.uniform() + (loss.link == Link::kExponential);
      for (float& weight : weights) weight = static_cast<float>(0.1 + 3 * rng.uniform());
      for (const float* given : {static_cast<float*>(nullptr), weights.data()}) {
        for_each_isa([&](Isa isa) {
          check_gradients(isa, index,
                          {0.25, outputs, stride, count, scores.data(), targets.data(), given,
                           nullptr, parameters.data()});
        });
      }
    }
  }
}

TEST(a_metric_gets_the_probabilities_that_the_link_gives) {
  Rng rng(2);
  const auto metric =
      static_cast<size_t>(std::ranges::find(all_metrics(), "log_loss", &MetricDescriptor::name) -
                          all_metrics().begin());
  for (const size_t count : {1, 31, 32, 33, 100}) {
    const size_t classes = 3 + rng.below(40), stride = count + 3;
    std::vector<double> scores(classes * stride), y, wanted, row(classes);
    for (double& score : scores) score = 5 * rng.bell();
    for (size_t i = 0; i < count; ++i) {
      for (size_t k = 0; k < classes; ++k) row[k] = scores[k * stride + i];
      apply_link(Link::kSoftmax, row.data(), classes);
      wanted.push_back(log_loss_term({row.data(), classes, y.emplace_back(rng.below(classes)), 0}));
    }
    for_each_isa([&](Isa isa) {
      std::vector<double> scratch(classes * (LossKernels::kSoftmaxRows + 1)), found(count);
      kernels_for<LossKernels>(isa).softmax_terms(metric, scores.data(), stride, classes, y.data(),
                                                  0, count, scratch.data(), found.data());
      CHECK_ITEMS(found, wanted);
    });
  }
}

}  // namespace
}  // namespace sapwood::test
