// Gradient boosting's parameters.
#pragma once

#include <vector>

#include "base/parameters.hpp"
#include "grow/grower.hpp"
#include "learn/metrics.hpp"

namespace sapwood {

struct BoostSettings {
  size_t rounds;
  double learning_rate;
  GrowSettings growth;
  double min_child_weight;
  double min_split_gain;
  double l1;
  double l2;
  double row_fraction;
  Portion columns;
  size_t max_bins;
  bool early_stopping;
  size_t patience;
  double validation_fraction;
  std::vector<const Metric*> metrics;  // never empty; the first decides early stopping
  bool scores_training_rows;
  uint64_t seed;
  Parameters in_force;  // as the model records them, with every "auto" settled
};

// `classes` is 0 for regression. Throws for a name that is unknown, or a value out of range.
BoostSettings read_boost_settings(Parameters given, size_t classes);

}  // namespace sapwood
