// Checks PredictOptions, for the CPU and the GPU alike.
#pragma once

#include <algorithm>

#include "base/error.hpp"
#include "serve/predictor.hpp"

namespace sapwood {

// The trees to add. Throws unless the options suit the model and this many rows.
inline Range checked_trees(const Model& model, size_t rows, const PredictOptions& options) {
  const Range trees{options.trees.begin, std::min(options.trees.end, model.trees.size())};
  if (!options.start.empty() && options.start.size() != rows * model.outputs())
    fail("the starting scores have the wrong size.");
  const bool is_partial = trees.size() != model.trees.size() || options.margin > 0;
  const bool is_sum = model.parts.empty() && model.blend == Blend::kSum;
  if ((is_partial && !model.slopes.empty()) || ((is_partial || !options.start.empty()) && !is_sum))
    fail("only a sum of trees can be taken in part.");
  return trees;
}

}  // namespace sapwood
