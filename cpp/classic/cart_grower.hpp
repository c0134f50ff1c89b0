// Grows a CART tree, unpruned.
#pragma once

#include <vector>

#include "classic/cart_settings.hpp"
#include "classic/growing_tree.hpp"

namespace sapwood::cart {

// Each listed column's entries for some cases, by feature; or none at all. Growth uses them up.
using Lists = std::vector<std::vector<Entry>>;

// For cases of distinct rows, in ascending order.
Lists copy_lists(Context& context, const RankedTable& table, std::span<const Case> cases);

// For the cases of all the rows.
Lists take_lists(RankedTable& table);

// The cases are in ascending order of row.
GrowingNode grow_tree(Context& context, const Problem& problem, const Settings& settings,
                      const Limits& limits, std::vector<Case> cases, Lists lists);

// For each feature, a tree with just its best split.
std::vector<GrowingNode> grow_stumps(Context& context, const Problem& problem,
                                     const Settings& settings, const std::vector<Case>& cases);

}  // namespace sapwood::cart
