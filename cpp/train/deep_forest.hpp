// Deep forest (gcForest): a cascade of layers of forests, each also fed the class vectors of the
// layer before. A training row's class vectors come from trees that saw no related row.
#pragma once

#include "train/job.hpp"

namespace sapwood::train {

Parameters deep_forest_settings(const std::string& family, Parameters given, Goal goal,
                                Declarations& declared);
std::unique_ptr<Fit> start_deep_forest(Context& context, Job job);

}  // namespace sapwood::train
