// The GPU engine. Bins, scores, gradients and row lists stay there for the whole fit.
#pragma once

#include "learn/device.hpp"

namespace sapwood::cuda {

// The bytes that an engine and its bins have yet to take, with the smallest histogram pool.
size_t memory_needed(const EngineInputs& inputs, MemoryNeeds needs);

std::unique_ptr<Engine> make_engine(DeviceEngineInputs inputs);

}  // namespace sapwood::cuda
