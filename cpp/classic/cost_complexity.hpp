// Breiman's cost-complexity pruning: of a tree's subtrees, the smallest with the least
// risk + alpha * leaves. Risks are per unit of the root's weight.
#pragma once

#include <vector>

#include "classic/cart_settings.hpp"
#include "model/model.hpp"

namespace sapwood::cart {

// One tree in the sequence that pruning gives as alpha grows. The first is the whole tree, at 0.
struct PruningStep {
  double alpha;
  double risk;
  size_t leaves;
};

struct PruningPath {
  std::vector<PruningStep> steps;
  std::vector<double> alpha_of_node;  // the smallest alpha that prunes the node's split
};

// `tree` must be binary, and made by TreeBuilder. `targets` is empty for regression.
PruningPath pruning_path(const Tree& tree, Risk risk, std::span<const Classes> targets);

// Whether a node keeps its split at `alpha`. Alphas that differ only by rounding count as equal.
inline bool survives(double alpha_of_node, double alpha) {
  return alpha_of_node > alpha * (1 + 1e-9);
}

}  // namespace sapwood::cart
