// Fits and bins derived columns on the GPU. Only the cells of target statistics and their values,
// which the model keeps, are copied to the host.
#pragma once

#include "bins.cuh"
#include "learn/derived_bins.hpp"

namespace sapwood::cuda {

// As Device::widen.
std::unique_ptr<DerivedBins> widen(std::unique_ptr<DeviceBins> base, const Binning& widened,
                                   std::span<const ColumnId> kept);

}  // namespace sapwood::cuda
