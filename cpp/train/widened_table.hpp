// A table with the outputs of some transforms after its own columns, as plain numbers.
//
// They are computed on each pass, a bounded run of rows at a time, and never stored.
#pragma once

#include "train/training_set.hpp"

namespace sapwood::train {

// The transforms that give training rows their outputs in place of one that has seen their targets.
struct OutOfFold {
  std::vector<Transform> by_fold;
  SharedArray<uint8_t> folds;  // by row of the table. A row whose fold is past the last has none
};

// The transforms' origins must be 0. `out_of_fold` is by position among them. The context must
// outlive the result, and any source that it gives.
std::shared_ptr<Table> widened_table(Context& context, std::shared_ptr<Table> inputs,
                                     DerivedColumns derived,
                                     std::map<size_t, OutOfFold> out_of_fold = {});

// The same for bins, which can only lose transforms. It is null unless they have all of `derived`.
std::shared_ptr<const Dataset> with_transforms(std::shared_ptr<const Dataset> bins,
                                               const DerivedColumns& derived);

}  // namespace sapwood::train
