// Leaf values other than a plain Newton step: refitted, smoothed or monotone.
#pragma once

#include "grow/constraints.hpp"
#include "learn/objective.hpp"

namespace sapwood {

// One output's training rows, in a new tree.
struct LeafRows {
  const Targets& targets;
  size_t output;
  std::span<const double> y, scores;
  std::span<const NodeId> leaves;
  RowSample sample;
  size_t nodes;  // in the tree
};

// Each leaf's step by line search (Friedman 2001): the median of its rows' residuals, their
// quantile at the loss's level, or their median plus one Huber step from it. Inner nodes get 0.
std::vector<double> median_leaves(Context&, const Objective&, const LeafRows& rows);
std::vector<double> quantile_leaves(Context&, const Objective&, const LeafRows& rows);
std::vector<double> huber_leaves(Context&, const Objective&, const LeafRows& rows);

// Clamps the node values so that the monotone constraints hold, however the values were found.
void enforce_monotone(const GrownTree& tree, const Constraints& constraints,
                      std::span<double> values);

// Path smoothing: from the root down, shrinks each node's value towards its parent's, as if the
// node had `strength` more weight in rows with the parent's value.
void smooth(const GrownTree& tree, std::span<const double> weights, double strength,
            std::span<double> values);

}  // namespace sapwood
