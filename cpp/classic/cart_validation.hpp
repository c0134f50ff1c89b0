// Chooses how far to prune by cross-validation, with the one-standard-error rule.
#pragma once

#include "classic/cost_complexity.hpp"
#include "table/view.hpp"

namespace sapwood::cart {

// Returns the chosen alpha, and records each pruned tree's cross-validation results in the model's
// history. `path` is the pruning path of the tree grown on all rows. `model` is complete except for
// that tree.
double choose_alpha(Context& context, const Problem& problem, const Settings& settings,
                    TableSource& source, const PruningPath& path, Model& model);

}  // namespace sapwood::cart
