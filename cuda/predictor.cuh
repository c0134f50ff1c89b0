// Prediction for a table in GPU memory. Each thread takes one row through the trees in the model's
// order, so the sums round exactly as on the CPU.
#pragma once

#include "learn/device.hpp"

namespace sapwood::cuda {

std::unique_ptr<DevicePredictor> make_predictor(FrozenModel model, const FlatTrees& flat);

}  // namespace sapwood::cuda
