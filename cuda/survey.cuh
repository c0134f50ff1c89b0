// The facts that bins are chosen from, for a table in the device's memory. They are the same as the
// host would find, and only the samples are copied to it.
#pragma once

#include "data/survey.hpp"

namespace sapwood::cuda {

std::vector<ColumnFacts> survey(const TableView& table, std::span<const Feature> features,
                                RowSample sample);

}  // namespace sapwood::cuda
