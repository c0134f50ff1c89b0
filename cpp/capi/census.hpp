// What columns hold on all the workers: what they would hold if the tables were joined. It follows
// src/sapwood/data/_census.py.
#pragma once

#include "base/communicator.hpp"
#include "capi/columns.hpp"

namespace sapwood::capi {

// A feature for each column, with the categories that occur in it, sorted by value. A column that
// has no values here takes its kind from the other workers.
std::vector<Feature> census(Communicator& workers, std::span<const Column> columns, size_t rows);

// For each column, the form in which every worker must hold it. See form_of.
std::vector<ValueType> common_forms(Communicator& workers, const TableView& table);

}  // namespace sapwood::capi
