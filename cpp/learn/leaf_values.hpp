// Leaf values that a Newton step does not give.
#pragma once

#include "grow/constraints.hpp"
#include "learn/objective.hpp"

namespace sapwood {

// One output's training rows, in a new tree.
struct LeafRows {
  const Targets& targets;
  size_t output;
  std::span<const double> scores;
  std::span<const NodeId> leaves;
  RowSample sample;
};

// For each leaf, the step that is best for its rows (Friedman 2001): a quantile of their residuals,
// or under Huber's loss, the median and one step on from it. Inner nodes get 0.
std::vector<double> refit_leaves(Context& context, const Objective& objective, const LeafRows& rows,
                                 size_t nodes);

// Clamps the values so that the constraints hold, however they were found.
void enforce_monotone(const GrownTree& tree, const Constraints& constraints,
                      std::span<double> values);

// From the root down, gives each node `strength` more weight, of rows that have its parent's value.
void smooth(const GrownTree& tree, std::span<const double> weights, double strength,
            std::span<double> values);

}  // namespace sapwood
