// Grows a symmetric (oblivious) tree: all nodes at one depth take the split whose gain, summed over
// them, is highest.
//
// A node skips a level if the split does not help it or would leave a child too small, and stays
// open for the next. So the limits on leaves hold exactly, and a tree of d levels still has only d
// tests.
#pragma once

#include "grow/grower.hpp"
#include "grow/level_search.hpp"

namespace sapwood {

inline constexpr size_t kMostSymmetricLevels = 16;

// `settings.max_depth` is the number of levels.
GrownTree grow_symmetric(Backend& backend, LevelSearch& search, const GrowSettings& settings,
                         const TreeConstraints& tree_constraints, int64_t rows);

}  // namespace sapwood
