// The folds of a booster's category statistics, where its rows have groups or a time.
#pragma once

#include "train/training_set.hpp"

namespace sapwood::train {

// For the selected rows. There are none if the rows are independent, or all of one group or time.
// Every worker must call it.
RelatedFolds statistic_folds(Context& context, const TrainingSet& set, const RowMask& rows,
                             uint64_t seed);

}  // namespace sapwood::train
