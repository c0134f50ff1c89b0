// Calibrates a regressor's prediction intervals from its errors on rows that it did not learn from.
//
// This is split conformal prediction. The rows are put in bands by their predictions, and each band
// keeps its own errors, so that an interval widens and leans where the errors do.
#pragma once

#include "model/model.hpp"

namespace sapwood::train {

struct HeldOutPredictions {
  size_t outputs = 1;
  std::vector<double> predicted = {}, targets = {};  // by row and output
  std::vector<double> weights = {};                  // empty if all are 1

  void add(std::span<const double> more_predicted, std::span<const double> more_targets,
           std::span<const double> more_weights);
};

// Rows of weight 0, or with no finite prediction, are left out. With no rows there are no bands.
std::vector<ErrorBand> error_bands(const HeldOutPredictions& rows);

}  // namespace sapwood::train
