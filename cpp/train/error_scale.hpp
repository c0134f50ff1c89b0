// The *scale* of a calibration: a small booster that learns from the inputs how large a regressor's
// errors are, beside those of other rows with a similar prediction.
//
// It is cross-fitted. That picks its rounds, shows whether it helps, and gives each error a scale
// that did not see it, nor any other error of its group or period.
#pragma once

#include "train/held_out_errors.hpp"

namespace sapwood::train {

// The most rows that a scale learns from, which bounds its time and memory.
size_t max_scale_rows(const Binning& binning, size_t targets);

// Fewer rows than this cannot show a scale.
inline constexpr size_t kMinScaleRows = 200;

// Returns null unless a scale clearly helps. Otherwise it divides each of the errors by its
// cross-fitted scale. `bins` has their rows, in memory. It is for one worker.
FrozenModel fit_error_scale(Context& context, HeldOutErrors& held, BinTable bins,
                            const std::shared_ptr<const Binning>& binning);

}  // namespace sapwood::train
