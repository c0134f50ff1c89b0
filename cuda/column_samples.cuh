// Samples a table in GPU memory, for choosing bins. The samples equal those that the CPU would
// take, and only they are copied to the host.
#pragma once

#include "data/column_samples.hpp"

namespace sapwood::cuda {

std::vector<ColumnSample> sample_columns(const TableView& table, std::span<const Feature> features,
                                         RowSample sample);

}  // namespace sapwood::cuda
