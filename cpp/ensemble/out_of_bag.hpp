// Out-of-bag predictions and permutation importances.
#pragma once

#include "ensemble/settings.hpp"

namespace sapwood::ensemble {

// Fills `out`, indexed by [row][pool of windows][output], with the combined prediction of the trees
// that left the row out, or NaN if none did.
void out_of_bag(Context& context, const Problem& problem, const Settings& settings,
                const Model& model, std::span<double> out);

// Breiman's importance of each feature: how much a tree's error on its out-of-bag rows rises when
// the feature is shuffled among them, on average. The error is the share of rows misclassified, or
// the mean square.
std::vector<double> permutation_importances(Context& context, const Problem& problem,
                                            const Settings& settings, const Model& model);

}  // namespace sapwood::ensemble
