// The rows that the tuner's trials learn from and hold out, and whether those could show anything.
#pragma once

#include "train/boosting_run.hpp"

namespace sapwood::train {

struct TuningSample {
  TrainingSet set;  // if it is binned, each worker has the rows of them all
  size_t all_rows;  // that have weight, in the set that it was drawn from
};

// As many of the job's training rows as trials need. If the settings allow, they are binned as the
// final fit will bin them, and the trials share the bins. With validation rows the trials learn
// from all the training rows, and the sample has only targets.
TuningSample draw_sample(Context& context, const BoostingSetup& setup);

// Not if there are too few rows, or if a few of them hold most of the weight or of the variance.
bool can_compare(Context& context, const DataSplit& split, const LossDescriptor& loss);

// Whether many rows repeat others, targets and all. A held-out copy would reward memorising.
bool has_many_duplicates(Context& context, const DataSplit& split);

// Up to five folds, each of which holds out a fifth of the rows. It is for one worker.
std::vector<Validation> make_folds(Context& context, const BoostingSetup& setup,
                                   const TrainingSet& set);

// Of all the workers.
size_t count_rows(Communicator& workers, const Subset& subset);

// Kish's effective sample size: uneven weights make the rows count as fewer.
double effective_rows(Communicator& workers, const Subset& subset);

// How many raw scores a row has.
size_t scores_per_row(const DataSplit& split);

}  // namespace sapwood::train
