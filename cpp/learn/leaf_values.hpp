// Leaf values other than a plain Newton step: refitted, smoothed or monotone.
#pragma once

#include <memory>

#include "base/quantiles.hpp"
#include "grow/constraints.hpp"
#include "learn/objective.hpp"

namespace sapwood {

// One output's training rows in a new tree, in the memory of the CPU or of a GPU.
struct LeafRows {
  const double *y, *scores;
  const float* weights;  // optional
  const NodeId* leaves;
  RowSample sample;
  RowId first_row;  // among all workers'

  // A row's residual, weight and leaf. A row outside the sample has no weight.
  SAPWOOD_INLINE GroupedValue residual(size_t row) const {
    const auto number = static_cast<RowId>(first_row + row);
    if (!sample.keeps_all() && !sample.keeps(number)) return {0, 0, 0};
    return {y[row] - scores[row], (weights ? weights[row] : 1.0) * sample.factor(number),
            leaves[row]};
  }
};

// A residual's weighted distance from its leaf's centre, clipped to ±delta.
SAPWOOD_INLINE double clipped_deviation(GroupedValue own, const double* centres, double delta) {
  return own.weight * clamped(own.value - centres[own.group], -delta, delta);
}

// Statistics of the residuals in each leaf of a new tree, by NodeId, over all workers.
class LeafResiduals {
 public:
  virtual ~LeafResiduals() = default;

  virtual std::vector<double> quantiles(double level) = 0;

  // The fixed-point sums of clipped_deviation, and of the weights.
  struct Clipped {
    std::vector<double> deviations, weights;
  };
  virtual Clipped sum_clipped(std::span<const double> centres, double delta) = 0;
};

std::unique_ptr<LeafResiduals> make_host_residuals(Context& context, const Targets& targets,
                                                   const LeafRows& rows, size_t nodes);

// Each leaf's step by line search (Friedman 2001): the median of its rows' residuals, their
// quantile at the loss's level, or their median plus one Huber step from it. Inner nodes get 0.
std::vector<double> median_leaves(LeafResiduals& residuals, double);
std::vector<double> quantile_leaves(LeafResiduals& residuals, double level);
std::vector<double> huber_leaves(LeafResiduals& residuals, double delta);

// Clamps the node values so that the monotone constraints hold, however the values were found.
void enforce_monotone(const GrownTree& tree, const Constraints& constraints,
                      std::span<double> values);

// Path smoothing: from the root down, shrinks each node's value towards its parent's, as if the
// node had `strength` more weight in rows with the parent's value.
void smooth(const GrownTree& tree, std::span<const double> weights, double strength,
            std::span<double> values);

}  // namespace sapwood
