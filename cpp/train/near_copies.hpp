// Finds rows that are copies or near copies of each other, as after oversampling.
//
// A row is linked to its nearest neighbour if that is several times nearer than the other rows
// around it. Neighbours are sought in the leaves of a few random k-d trees, by the L1 distance
// between the rows' quantiles. Links count only if shuffling each column leaves far fewer.
#pragma once

#include "train/residual_table.hpp"

namespace sapwood::train {

// `bins` has all the columns, of which a wide table's `table` has only some.
std::optional<RowNumbers> find_near_copies(Context& context, const ResidualTable& table,
                                           const BinTable& bins);

}  // namespace sapwood::train
