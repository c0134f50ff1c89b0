// Makes a Dataset: a table's bins, with those of its derived columns.
#pragma once

#include "train/training_set.hpp"

namespace sapwood::train {

struct DatasetRequest {
  Parameters settings;                 // those of the bins, and those that ask for transforms
  const Dataset* reference = nullptr;  // whose settings, transforms and bins are used instead
  const Model* earlier = nullptr;      // or whose columns and transforms are, for a warm start
  CacheOptions cache = {};
};

// Of the set's rows, which must all have weight. The result has no vectors.
Dataset make_dataset(Context& context, TrainingSet set, DatasetRequest request);

}  // namespace sapwood::train
