// Conversions between a model's trees, which test values, and an engine's, which test bins.
#pragma once

#include "grow/split.hpp"
#include "model/model.hpp"

namespace sapwood {

// `weights` are by node, and `values` by output and then node, from the output `first` on.
Tree to_stored(const GrownTree& grown, std::span<const double> weights, size_t first,
               std::span<const double> values, const Binning& binning);

// The thresholds and levels that the binning must keep (BinOptions::needed) for an engine to route
// rows through the model's trees. Without `bins`, only the columns are needed.
std::vector<std::vector<double>> needs_of(const Model& model, bool bins);

// Throws if the binning lacks a threshold or level that the tree uses.
GrownTree to_grown(const Tree& tree, const Binning& binning, bool bins);

}  // namespace sapwood
