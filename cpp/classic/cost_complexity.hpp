// Breiman's cost-complexity pruning: of a tree's subtrees, the smallest with the least
// risk + alpha * leaves. Risks are per unit of the root's weight.
#pragma once

#include <vector>

#include "classic/cart_settings.hpp"
#include "model/model.hpp"

namespace sapwood::cart {

// Subtrees are lost one by one as alpha grows. The first step is the whole tree, at 0.
struct PruningStep {
  double alpha;
  double risk;
  size_t leaves;
};

struct PruningPath {
  std::vector<PruningStep> steps;
  std::vector<double> alpha_of_node;  // the least at which it is no longer split
};

// For a binary tree with a note of each node's impurity. `targets` is empty for regression.
PruningPath pruning_path(const Tree& tree, Risk risk, std::span<const Classes> targets);

// Whether a node is split at `alpha`. One that differs from its own by rounding counts as equal.
inline bool survives(double alpha_of_node, double alpha) {
  return alpha_of_node > alpha * (1 + 1e-9);
}

}  // namespace sapwood::cart
