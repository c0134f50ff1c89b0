// A booster for both known ids and new ones.
//
// Its first `cold_start_rounds` rounds do without the id, and serve every row. The later ones learn
// what sets each known id apart. In the model, each of their trees is below a split on whether the
// row's id was seen in training, and adds 0 if it was not.
#pragma once

#include "train/training_set.hpp"

namespace sapwood::train {

// A column's value in each selected row, less its origin in the schema. Throws for a column of
// numbers in a Dataset, which has only their bins.
std::vector<double> read_ids(const TrainingSet& set, const RowMask& rows, const Schema& schema,
                             FeatureId feature);

// The ids of all the workers.
SeenValues seen_ids(Communicator& workers, FeatureId feature, std::vector<double> ids);

// These and the earlier model's. Throws if that has rounds for known ids and any of these are new,
// since those rounds would then apply to ids that they never learnt.
SeenValues ids_for_warm_start(const Model& earlier, SeenValues seen, size_t cold_start_rounds);

// `seen` becomes the model's last transform.
Model with_cold_start(Model model, SeenValues seen, size_t cold_start_rounds);

// The model as the booster made it. Any other is left as it is.
Model without_cold_start(Model model);

}  // namespace sapwood::train
