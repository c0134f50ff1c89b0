// TreeSHAP for a table in GPU memory, with the CPU's values to the bit.
//
// Rows are taken in waves. A wave's inputs are read into columns of doubles, the layout's passes
// add to its sums, and then the groups of trees are added up in order.
#pragma once

#include "model/shap_layout.hpp"

namespace sapwood::cuda {

void explain(const DeviceShapJob& job);

}  // namespace sapwood::cuda
