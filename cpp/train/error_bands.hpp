// Puts held-out errors in bands by their predictions, and keeps each band's quantiles.
//
// Errors that move together in a group or a period show less than their number suggests. Their
// bands borrow from each other, and are widened by what the few groups or periods leave uncertain.
#pragma once

#include "train/held_out_errors.hpp"

namespace sapwood::train {

// There is at least one row. `predicts_middle` is as in HeldOutPredictions.
std::vector<ErrorBand> error_bands(const HeldOutErrors& held, bool predicts_middle);

}  // namespace sapwood::train
