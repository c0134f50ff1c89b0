// A bounded sample of a set's rows, which every worker holds whole. The tuner's trials learn from
// it, and related rows are looked for in it.
#pragma once

#include "train/training_set.hpp"

namespace sapwood {
class Device;
}

namespace sapwood::train {

inline constexpr size_t kMaxSampleRows = size_t{5} << 16;

// The rows of all the workers.
size_t count_rows(Communicator& workers, const TrainingSet& set, const RowMask& rows);

// About kMaxSampleRows of the selected rows, or all of them.
RowMask sample_rows(Context& context, const TrainingSet& set, const RowMask& rows, uint64_t seed);

// The selected rows of all the workers, with their bins. A Dataset keeps its own, and a table is
// binned by `binning`. `device` may be null.
TrainingSet gather_binned(Context& context, const TrainingSet& set, const RowMask& rows,
                          const std::shared_ptr<const Binning>& binning, Device* device);

}  // namespace sapwood::train
