// Grows a CART tree, unpruned.
#pragma once

#include <vector>

#include "classic/cart_settings.hpp"
#include "classic/growing_tree.hpp"

namespace sapwood::cart {

// By feature, each presorted column's entries for a set of cases. It may be empty. Growing a tree
// reorders the lists, so each tree needs its own.
using Lists = std::vector<std::vector<Entry>>;

// Copies the entries of these cases, which must be distinct rows in ascending order.
Lists copy_lists(Context& context, const RankedTable& table, std::span<const Case> cases);

// Moves the lists out of the table, for a tree that is grown on every row.
Lists take_lists(RankedTable& table);

// The cases are in ascending order of row.
GrowingNode grow_tree(Context& context, const Problem& problem, const Settings& settings,
                      const Limits& limits, std::vector<Case> cases, Lists lists);

// For each feature, a tree with just its best split.
std::vector<GrowingNode> grow_stumps(Context& context, const Problem& problem,
                                     const Settings& settings, const std::vector<Case>& cases);

}  // namespace sapwood::cart
