// Chooses how far to prune by cross-validation, with the one-standard-error rule.
#pragma once

#include "classic/cost_complexity.hpp"
#include "table/view.hpp"

namespace sapwood::cart {

// `path` is that of the tree on all the rows, and `model` has all but that tree. Returns the alpha,
// and adds the figures for each pruned tree to the model's history.
double choose_alpha(Context& context, const Problem& problem, const Settings& settings,
                    TableSource& source, const PruningPath& path, Model& model);

}  // namespace sapwood::cart
