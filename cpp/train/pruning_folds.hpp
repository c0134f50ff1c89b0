// The folds of CART's ccp_alpha="cv", and what they add to Model::findings. A single tree keeps to
// its textbook, so it honours the groups and the time that the caller gave, and searches for none.
#pragma once

#include "train/tree_data.hpp"

namespace sapwood::train {

// Gives `data` its folds, unless it has the caller's or the learner's shuffled ones will do.
// Returns the findings, of which there are none if the tree is not cross-validated.
Parameters choose_pruning_folds(Context& context, const Job& job, TreeData& data);

// Adds the held-out score of the chosen subtree, and that of the root alone, if the tree has them.
void record_pruning_scores(Model& tree);

}  // namespace sapwood::train
