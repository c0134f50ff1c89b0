// Chooses the transforms of a table's dates: each column's calendar parts, and the differences
// between columns. The choice reads no target.
#pragma once

#include "train/training_set.hpp"

namespace sapwood::train {

// `columns` are timestamps of the schema, in ascending order. The transforms have origins of 0.
// Every worker must call it, and all get the same result.
std::vector<Transform> fit_dates(Context& context, Table& table, const RowMask& rows,
                                 const Schema& schema, std::span<const FeatureId> columns);

}  // namespace sapwood::train
