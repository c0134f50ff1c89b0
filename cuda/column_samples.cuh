// The facts that bins are chosen from, for a table in the device's memory. They are the same as the
// host would find, and only the samples are copied to it.
#pragma once

#include "data/column_samples.hpp"

namespace sapwood::cuda {

std::vector<ColumnSample> sample_columns(const TableView& table, std::span<const Feature> features,
                                         RowSample sample);

}  // namespace sapwood::cuda
