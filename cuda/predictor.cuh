// Prediction for a table in GPU memory. Each thread takes one row through the trees in the model's
// order, so the sums round exactly as on the CPU.
#pragma once

#include "model/model.hpp"
#include "table/view.hpp"

namespace sapwood::cuda {

void predict(const Model& model, const TableView& table, bool linked, std::span<double> out);
void apply(const Model& model, const TableView& table, std::span<NodeId> out);

}  // namespace sapwood::cuda
