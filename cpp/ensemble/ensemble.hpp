// Forests, bagging and AdaBoost: many single trees, on a table that is ranked once.
#pragma once

#include "ensemble/settings.hpp"

namespace sapwood::ensemble {

// Told how many more trees are finished, on the caller's thread. It may throw to cancel.
using Progress = FunctionRef<void(size_t)>;

// In a model's history, if weights drove the draws. It tells whether another fit has the same bags.
inline constexpr const char* kRatesHash = "draw_rates_hash";

// A model with all but its trees.
Model empty_model(const Problem& problem, const Settings& settings);

// Adds trees until the model has as many as the recipe says, or AdaBoost stops. If it throws, the
// model keeps the trees that were finished, up to the first that was not.
void grow(Context& context, const Problem& problem, const Settings& settings, Model& model,
          Progress progress);

// As `grow`, on workers that all have the same problem. Each grows a share of any bagged trees, and
// gets them all.
void grow_distributed(Context& context, Communicator& workers, const Problem& problem,
                      const Settings& settings, Model& model, Progress progress);

// The two halves of `grow`. `bag` adds the trees of these numbers.
void bag(Context& context, const Problem& problem, const Settings& settings, Range numbers,
         std::vector<Tree>& grown, Progress progress);
void boost(Context& context, const Problem& problem, const Settings& settings, Model& model,
           Progress progress);

// One tree as a model of its own, over the columns that it drew. `settings` is the whole's.
Model member(const Model& whole, const Settings& settings, size_t index);

}  // namespace sapwood::ensemble
