// Chooses the rows that are held out for validation. The choice follows from the seed and the rows'
// numbers, however the rows are divided among workers.
#pragma once

#include "train/training_set.hpp"

namespace sapwood::train {

// Marks this fraction of the targets' rows, in proportion from each class if `classes` is not 0. A
// class always keeps a row. Throws if that leaves none to hold out.
RowMask choose_hold_out(Context& context, std::span<const double> targets, size_t classes,
                        double fraction, uint64_t seed);

// The same among the selected rows of a set. Queries are held out whole. With one seed, a larger
// fraction holds out the rows of a smaller one, apart from rounding within the classes.
RowMask choose_hold_out(Context& context, const TrainingSet& set, const RowMask& rows,
                        double fraction, uint64_t seed);

}  // namespace sapwood::train
