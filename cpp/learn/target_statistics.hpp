// Fits target statistics for boosting, out of fold.
//
// A training row must not see its own target, so it gets its cell's means over the other folds, and
// a count that excludes itself. Folds come from hashed row numbers and sums are integers, so the
// values do not depend on which worker holds which rows. In an id column, where every row is alone
// in its cell, all rows get the same values. Where the caller gave groups or a time, the folds are
// whole groups or periods, and the count also comes from the other folds.
#pragma once

#include "learn/derived_bins.hpp"
#include "model/model.hpp"

namespace sapwood {

inline constexpr size_t kMostStatisticTargets = 16;

// The columns that get statistics: the unordered categorical ones with the most levels, leaving out
// any that has a level for every second row or more.
std::vector<FeatureId> columns_for_statistics(const Schema& schema, int64_t rows);

// One for each of those columns and each pair of them that has enough cells, with no values yet.
std::vector<TargetStatistics> unfitted_statistics(const Schema& schema, int64_t rows);

// The outputs of each transform. Throws if there are too many classes or targets.
size_t statistics_width(Goal goal);

StatisticTargets statistic_targets(Context& context, const Targets& rows, Goal goal, uint64_t seed);

// It leaves the rows' out-of-fold values in `rows`.
TargetStatistics fit_statistics(Communicator& workers, DerivedBins& rows, InputColumns inputs,
                                const StatisticTargets& targets);

// Quantile cuts for one output.
std::vector<double> cuts_of(const TargetStatistics& own, size_t output);

// The number of rows that the model's target statistics were fitted on, or 0 if it has none.
double counted_rows(const Model& model);

}  // namespace sapwood
