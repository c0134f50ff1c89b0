// The fit of one tree: ID3, C4.5, CART or CHAID.
#pragma once

#include "train/job.hpp"

namespace sapwood::train {

Parameters single_tree_settings(const std::string& family, Parameters given, Goal goal,
                                Declarations& declared);
std::unique_ptr<Fit> start_single_tree(Context& context, Job job);

// A model with a tree for each feature: its best split of the given share of each row. The job's
// earlier model is the tree whose columns and classes these are.
Model candidate_splits(Context& context, Job job, const SharedArray<double>& shares);

}  // namespace sapwood::train
