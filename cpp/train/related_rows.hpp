// Finds the groups and the time of a table whose caller named neither.
#pragma once

#include "train/training_set.hpp"

namespace sapwood::train {

// The set, with the groups and the time that a hold-out of its selected rows must honour: the
// caller's, or else any that the rows clearly show. It says which in `findings`. Every worker must
// call it.
TrainingSet with_related_rows(Context& context, TrainingSet set, const RowMask& rows, uint64_t seed,
                              Parameters& findings);

}  // namespace sapwood::train
