// With several workers, each column has an owner, which alone sums and searches its histograms.
#pragma once

#include "base/communicator.hpp"
#include "grow/backend.hpp"

namespace sapwood {

// Replaces each split, the best among this worker's columns, with the best among all.
void allreduce_best_splits(Communicator& workers, std::span<BestSplits> found);

}  // namespace sapwood
