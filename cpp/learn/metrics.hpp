// The metrics that boosting can log and stop on. Each is weighted, is named as scikit-learn names
// its function, and has the same value however the rows are divided among threads and workers.
#pragma once

#include <span>
#include <string_view>

#include "learn/targets.hpp"
#include "model/model.hpp"

namespace sapwood {

struct Scored {
  Link link;
  size_t outputs;
  std::span<const double> scores;  // raw: every row's first output, then every row's second...
  const Targets& targets;
};

struct Metric {
  std::string_view name;
  bool higher_is_better;
  size_t least_classes;  // the number of classes that it suits, 0 standing for regression
  size_t most_classes;
  double (*evaluate)(Context& context, const Scored& scored);
};

// Throws if there is no such metric for this number of classes. "loss" names the default.
const Metric& find_metric(std::string_view name, size_t classes);

}  // namespace sapwood
