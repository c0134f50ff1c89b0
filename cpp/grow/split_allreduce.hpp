// The last step of distributed split search. After the reduce-scatter each worker has searched only
// the columns that it owns, and this finds the best split among all of them.
#pragma once

#include "base/communicator.hpp"
#include "grow/backend.hpp"

namespace sapwood {

// Replaces each split, the best among this worker's columns, with the best among all.
void allreduce_best_splits(Communicator& workers, std::span<BestSplits> found);

}  // namespace sapwood
