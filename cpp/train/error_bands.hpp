// Puts one target's held-out errors in bands by their predictions.
#pragma once

#include "model/model.hpp"

namespace sapwood::train {

struct HeldOutError {
  double predicted, error, weight;
};

// There is at least one row.
std::vector<ErrorBand> error_bands(std::vector<HeldOutError> rows, uint32_t output);

}  // namespace sapwood::train
