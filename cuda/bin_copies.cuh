// Copies columns of bins, whatever their layout, within the GPU or to the host.
#pragma once

#include "bins.cuh"

namespace sapwood::cuda {

void copy_bins(size_t rows, std::span<const ColumnBins> from, std::span<const ColumnBins> to);

// As Device::download.
void download_bins(const Bins& bins, Device::BinWriter write);

}  // namespace sapwood::cuda
