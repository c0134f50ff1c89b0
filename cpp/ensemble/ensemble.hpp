// Forests, bagging and AdaBoost: many single trees, on a table that is ranked once.
#pragma once

#include "ensemble/settings.hpp"

namespace sapwood::ensemble {

// Called on the caller's thread with the number of newly finished trees. It may throw to cancel.
using Progress = FunctionRef<void(size_t)>;

// The history key for a hash of the sampling rates and the groups, present if either drove the
// draws. It lets a warm start check that it would draw the same bags.
inline constexpr const char* kRatesHash = "draw_rates_hash";

// A model that is complete except for its trees.
Model empty_model(const Problem& problem, const Settings& settings);

// Adds trees until the model has `settings.trees`, or AdaBoost stops. If it throws, the model keeps
// the finished trees that come before the first unfinished one.
void grow(Context& context, const Problem& problem, const Settings& settings, Model& model,
          Progress progress);

// The distributed form of `grow`. Every worker must have the same problem. Each grows a share of
// the bagged trees, and all receive every tree. AdaBoost runs in full on each worker.
void grow_distributed(Context& context, Communicator& workers, const Problem& problem,
                      const Settings& settings, Model& model, Progress progress);

// The two methods behind `grow`. `bag` grows the trees whose indices are in `numbers`.
void bag(Context& context, const Problem& problem, const Settings& settings, Range numbers,
         std::vector<Tree>& grown, Progress progress);
void boost(Context& context, const Problem& problem, const Settings& settings, Model& model,
           Progress progress);

// Grows the tree of this index from the cases, on the columns that it draws.
Tree grow_member(Context& context, const Problem& problem, const Settings& settings,
                 std::vector<Case> cases, size_t index);

// One of the ensemble's trees as a model of its own, over the columns that it drew. `settings` are
// the ensemble's.
Model member(const Model& whole, const Settings& settings, size_t index);

}  // namespace sapwood::ensemble
