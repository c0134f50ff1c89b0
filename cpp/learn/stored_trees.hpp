// Conversions between a model's trees, which test values, and an engine's, which test bins.
#pragma once

#include "grow/split.hpp"
#include "model/model.hpp"

namespace sapwood {

// Gives the tree's latest node this split.
void add_split(Tree& tree, const Split& split, const Binning& binning);

// The thresholds and levels that the binning must keep (BinOptions::needed) for an engine to route
// rows through the model's trees. Without `bins`, only the columns are needed.
std::vector<std::vector<double>> needs_of(const Model& model, bool bins);

// Throws if the binning lacks a threshold or level that the tree uses.
GrownTree to_grown(const Tree& tree, const Binning& binning, bool bins);

std::vector<double> values_of(const Tree& tree);

}  // namespace sapwood
