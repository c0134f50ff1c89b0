// Grows a CART tree, unpruned.
#pragma once

#include <vector>

#include "classic/cart_lists.hpp"
#include "classic/cart_nodes.hpp"

namespace sapwood::cart {

// The cases are in ascending order of row.
NodeStore grow_tree(Context& context, const Problem& problem, const Settings& settings,
                    const Limits& limits, std::vector<Case> cases, Lists lists);

// For each feature, a tree with just its best split.
std::vector<Tree> grow_stumps(Context& context, const Problem& problem, const Settings& settings,
                              const std::vector<Case>& cases);

}  // namespace sapwood::cart
