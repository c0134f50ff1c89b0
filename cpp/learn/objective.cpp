#include "learn/objective.hpp"

#include "base/fixed_sum.hpp"
#include "data/bin_table.hpp"

namespace sapwood {
namespace {

// Where a confident prediction is wrong the Hessian all but vanishes, and a Newton step has no
// bound.
constexpr double kLargestLogOddsStep = 5;

Objective squared_error(Context& context, const Targets& targets) {
  const auto y = targets.values();
  const auto mean_about = [&](double centre) {
    const auto term = [&](size_t row) { return (y[row] - centre) * targets.weight(row); };
    return centre + fixed_sum(context, y.size(), term) / targets.total_weight();
  };
  const double mean = mean_about(mean_about(0));  // the second pass makes a constant target exact
  const double spread = largest_magnitude(context, y.size(), [&](size_t i) { return y[i] - mean; });
  const double scale = spread > 0 ? power_of_two(-exponent_above(spread)) : 1;
  return {Loss::kSquaredError, Link::kIdentity, {mean}, scale, !targets.weighted()};
}

Objective log_loss(Context& context, const Targets& targets, size_t classes) {
  std::vector<double> scores = fixed_sums(
      context, targets.rows(), [&](size_t row) { return targets.weight(row); }, classes,
      [&](size_t row) { return static_cast<size_t>(targets.values()[row]); });
  for (double& score : scores) score = log_positive(larger(score / targets.total_weight(), 1e-18));
  if (classes == 2)
    return {Loss::kLogistic, Link::kLogistic,    {scores[1] - scores[0]}, 1,
            false,           kLargestLogOddsStep};
  return {Loss::kSoftmax, Link::kSoftmax, scores, 1, false, kLargestLogOddsStep};
}

}  // namespace

Objective make_objective(Context& context, const Targets& targets, size_t classes) {
  return classes == 0 ? squared_error(context, targets) : log_loss(context, targets, classes);
}

std::vector<Extent> gradients_on_host(Context& context, const Objective& objective,
                                      const Targets& targets, std::span<const double> scores,
                                      std::span<Gradient> gradients) {
  const auto kernels = context.kernels<GradientKernels>();
  const size_t rows = targets.rows(), outputs = objective.outputs();
  const size_t block_rows = block_rows_for(rows), blocks = ceil_div(rows, block_rows);
  std::vector<Extent> extents(blocks * outputs + outputs);
  context.parallel_for(blocks, rows * outputs, [&](size_t block, size_t) {
    const Range some = run(block, block_rows, rows);
    kernels.compute(
        {objective.loss, objective.residual_scale, outputs, rows, some.size(), &scores[some.begin],
         &targets.values()[some.begin],
         targets.weighted() ? &targets.weights()[some.begin] : nullptr, &gradients[some.begin]},
        &extents[block * outputs]);
  });
  for (size_t i = outputs; i < extents.size(); ++i) {
    extents[i % outputs] = extents[i % outputs].joined(extents[i]);
  }
  extents.resize(outputs);
  return extents;
}

}  // namespace sapwood
