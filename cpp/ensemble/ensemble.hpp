// Forests, bagging and AdaBoost: many single trees, on a table that is ranked once.
#pragma once

#include "ensemble/recipe.hpp"

namespace sapwood::ensemble {

// Told how many more trees are finished, on the caller's thread. It may throw to cancel.
using Report = FunctionRef<void(size_t)>;

// A model with all but its trees.
Model outline(const Problem& problem, const Recipe& recipe);

// Adds trees until the model has as many as the recipe says, or AdaBoost stops. If it throws, the
// model keeps the trees that were finished, up to the first that was not.
void grow(Context& context, const Problem& problem, const Recipe& recipe, Model& model,
          Report report);

// The two halves of `grow`.
void bag(Context& context, const Problem& problem, const Recipe& recipe, Model& model,
         Report report);
void boost(Context& context, const Problem& problem, const Recipe& recipe, Model& model,
           Report report);

// One tree as a model of its own, over the columns that it drew. `recipe` is the whole's.
Model member(const Model& whole, const Recipe& recipe, size_t index);

}  // namespace sapwood::ensemble
