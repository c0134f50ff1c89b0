// Decides once for a job which columns of text hold dates or free text.
//
// A fold's rows might decide otherwise, or be too few to decide. So all the rows that have weight
// decide, and every later inference on the set keeps those kinds.
#pragma once

#include "train/training_set.hpp"

namespace sapwood::train {

// The schema of the rows that have weight. If any text is found to be more than categories, the
// set's table is replaced by one whose `columns` have those kinds, and whose `time_zone` knows the
// zones of that text. The set must have a table.
Schema detect_kinds(Communicator& workers, TrainingSet& set, const Detection& detection);

}  // namespace sapwood::train
