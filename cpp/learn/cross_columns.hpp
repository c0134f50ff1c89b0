// Makes the transforms of `cross_features`, and the cuts of their outputs. Both follow from the
// inputs' cuts alone, so they need no pass over the rows, and are the same on every worker.
#pragma once

#include "data/binning.hpp"
#include "model/cross_features.hpp"

namespace sapwood {

// One derived column that `cross_features` lists.
struct Cross {
  InputColumns inputs;
  CrossOperation operation;

  bool operator==(const Cross&) const = default;
};

inline constexpr size_t kMaxCrosses = 1000;

// Whether the column holds numbers that vary, and that are of a size to compute with.
bool can_cross(const Binning& binning, FeatureId feature);

// A transform for each pair of columns that can be crossed, in order of first mention.
std::vector<CrossFeatures> cross_transforms(const Binning& binning, std::span<const Cross> crosses);

// Whether each of the binning's bins lies within one of the transform's.
bool has_cuts_of(const Binning& binning, const CrossFeatures& transform);

// For each output. The more `crosses` a table has in all, the fewer cuts each gets.
std::vector<std::vector<double>> cuts_of_outputs(const CrossFeatures& transform, size_t crosses);

}  // namespace sapwood
