// Column hashes, to detect that a table has changed between two passes.
#pragma once

#include "base/context.hpp"
#include "table/view.hpp"

namespace sapwood {

// A hash of each column of a batch. Their sum over a table's batches does not depend on where the
// batches end, and almost surely changes if a value is changed or moved.
std::vector<uint64_t> column_fingerprints(Context& context, const TableView& batch,
                                          size_t first_row);

}  // namespace sapwood
