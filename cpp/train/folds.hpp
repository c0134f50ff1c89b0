// Divides a set's rows into folds that honour its queries, groups and time.
//
// A query or a group is never divided, nor are the rows of one time. The folds follow from the seed
// and the order of the rows, however the groups are named or the rows divided among workers. Every
// worker must call these functions.
#pragma once

#include "classic/problem.hpp"
#include "train/training_set.hpp"

namespace sapwood::train {

// The rows of one table that are learnt from, and those that are validated on. Neither is empty.
struct FoldMask {
  RowMask training, held_out;
  // If not empty, a row's weight is a count, of which this much is held out and the rest learnt.
  SharedArray<double> held_out_weights = {};
};

// A row that the fold lists several times counts once.
FoldMask to_masks(const Fold& fold, size_t rows);

struct FoldOptions {
  double fraction;  // of the rows that each fold holds out
  size_t count;     // at most
  uint64_t seed;
};

// Folds for validation among the selected rows, which hold out different rows. With a time, each
// learns from rows before those that it holds out, and the first holds out the latest. With groups
// as well, it holds out the latest rows of some groups, and learns from the other groups' earlier
// ones. Weights that are counts are divided, row by row. Throws if no row can be held out.
std::vector<FoldMask> validation_folds(Context& context, const TrainingSet& set,
                                       const RowMask& rows, FoldOptions options);

// A number for each selected row, such that all those below `count` occur.
struct RowNumbers {
  std::vector<uint32_t> of_row;
  size_t count = 0;
};

// At most `count` folds for cross-fitting, in which every row is held out once: whole groups, or
// else consecutive periods of time, the latest first. The set must have groups or a time. If the
// rows have only one, there is only one fold.
RowNumbers cross_fitting_folds(Context& context, const TrainingSet& set, const RowMask& rows,
                               size_t count, uint64_t seed);

// Throws unless `has_folds`, to say that the rows all have one group, or one time.
void require_folds(const TrainingSet& set, bool has_folds);

// The selected rows' groups, numbered in order of first appearance. The set must have groups.
RowNumbers group_numbers(Communicator& workers, const TrainingSet& set, const RowMask& rows);

}  // namespace sapwood::train
