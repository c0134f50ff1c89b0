// Grows a symmetric tree: every node of a level takes the one split that gains most over them all.
//
// A node that the split does not help, or would leave with too small a child, waits for the next
// level. So the limits on leaves hold exactly, and a tree of d levels still has only d tests.
// A categorical column's levels keep the order that they have at the root.
#pragma once

#include "grow/grower.hpp"

namespace sapwood {

inline constexpr size_t kMostSymmetricLevels = 16;

// `settings.max_depth` is the number of levels.
GrownTree grow_symmetric(Context& context, const Binning& binning, Backend& backend,
                         const GrowSettings& settings, const TreeConstraints& tree_constraints,
                         int64_t rows);

}  // namespace sapwood
