// The fits of random forests, extra trees, bagging and AdaBoost.
//
// Bagging and AdaBoost take their trees' family in "estimator", and its settings with the prefix
// "estimator__". A forest's trees are CART, and take their settings with no prefix.
#pragma once

#include "ensemble/settings.hpp"
#include "train/tree_data.hpp"

namespace sapwood::train {

Parameters ensemble_settings(const std::string& family, Parameters given, Goal goal,
                             Declarations& declared);
std::unique_ptr<Fit> start_ensemble(Context& context, Job job);

// The settings that a trained ensemble was grown with, from which its draws follow.
ensemble::Settings settings_of_ensemble(const Model& model);

// One of its trees, as a model of its own over the columns that it drew.
Model ensemble_member(const Model& whole, size_t index);

// The rest is shared with deep forest.

// All of a problem but its table.
Problem problem_of(const TreeData& data, const ensemble::Settings& settings);

// Adds trees to the model, and counts them in `progress`.
void grow_trees(Context& context, const Job& job, const Problem& problem,
                const ensemble::Settings& settings, Model& model, Progress& progress);

// By row, pool of windows and output.
std::vector<double> out_of_bag_scores(Context& context, const Problem& problem,
                                      const ensemble::Settings& settings, const Model& model);

}  // namespace sapwood::train
