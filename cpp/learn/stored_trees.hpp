// Between trees as a model stores them, by feature and value, and as an engine routes them.
#pragma once

#include "grow/split.hpp"
#include "model/model.hpp"

namespace sapwood {

// Gives the tree's latest node this split.
void add_split(Tree& tree, const Split& split, const Binning& binning);

// What BinOptions::needed must hold for an engine to route the model's trees. Without `bins` the
// thresholds themselves are not needed, but only their columns.
std::vector<std::vector<double>> needs_of(const Model& model, bool bins);

// Throws if the binning lacks any of that.
GrownTree to_grown(const Tree& tree, const Binning& binning, bool bins);

std::vector<double> values_of(const Tree& tree);

// The place of a feature's column, or kNone.
ColumnId column_of(const Binning& binning, FeatureId feature);

}  // namespace sapwood
