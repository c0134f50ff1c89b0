// The metrics that boosting can log and stop on. Each is weighted, is named as scikit-learn names
// its function, and has the same value however the rows are divided among threads and workers.
// With several targets or quantiles, it is the mean of its values for each.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "learn/objective.hpp"

namespace sapwood {

struct MetricInputs {
  Link link;
  size_t outputs;
  std::span<const double> scores;  // raw: every row's first output, then every row's second...
  const Targets& targets;
  std::span<const double> parameters = {};  // the loss's, by output
  RowSet rows = RowSet::kValidation;

  // By row, as a model predicts.
  std::vector<double> linked(Context& context) const;
};

struct Metric {
  std::string name;
  bool higher_is_better;
  std::function<double(Context&, const MetricInputs&)> evaluate;
};

// Throws if there is no such metric for this loss and goal. "loss" names the default.
Metric find_metric(std::string_view name, const LossSettings& loss);

}  // namespace sapwood
