// The GPU engine. Bins, scores, gradients and row lists stay there for the whole fit.
#pragma once

#include "learn/device.hpp"

namespace sapwood::cuda {

std::unique_ptr<Engine> make_engine(DeviceEngineInputs inputs);

}  // namespace sapwood::cuda
