// Samples a table in GPU memory, for choosing bins. The samples equal those that the CPU would
// take, and only they are copied to the host. DeviceSampler describes both functions.
#pragma once

#include "data/column_samples.hpp"

namespace sapwood::cuda {

std::vector<ColumnSample> summarize_columns(const TableView& table,
                                            std::span<const Feature> features);

void copy_rows(const TableView& table, std::span<const RowId> rows, std::span<const size_t> offsets,
               std::span<char> out);

}  // namespace sapwood::cuda
