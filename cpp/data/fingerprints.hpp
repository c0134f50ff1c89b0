// For noticing that a table has changed from one pass to the next.
#pragma once

#include "base/context.hpp"
#include "table/view.hpp"

namespace sapwood {

// A number for each column of a batch. Those of a table's batches add up to the same wherever the
// batches end, and all but never if a value is changed or moved.
std::vector<uint64_t> column_fingerprints(Context& context, const TableView& batch,
                                          size_t first_row);

}  // namespace sapwood
