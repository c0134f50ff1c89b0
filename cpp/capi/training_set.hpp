// Describes the caller's table to the training layer.
#pragma once

#include "capi/table.hpp"
#include "train/training_set.hpp"

namespace sapwood::capi {

// The table and the workers must outlive the result. `name` is for errors. Each worker must call
// it.
train::TrainingSet to_training_set(Communicator& workers, const sapwood_table& table,
                                   const std::string& name);

// For the set that is learnt from. Each worker must call it.
void add_groups_and_time(Communicator& workers, const sapwood_table& table,
                         train::TrainingSet& set);

}  // namespace sapwood::capi
