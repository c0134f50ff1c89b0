// The built-in metrics, which boosting logs and stops on, and Python's reports and commands show.
// Each is weighted, is named as scikit-learn names its function, and has the same value however the
// rows are divided among threads and workers. With several targets or levels, it is the mean of its
// values for each.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "learn/objective.hpp"

namespace sapwood {

struct MetricInputs {
  Link link;
  size_t outputs;
  std::span<const double> scores;  // raw, by output and then row
  const Targets& targets;
  std::span<const double> parameters = {};  // the loss's, by output
  RowSet rows = RowSet::kValidation;

  // The scores after the link, by row, as a model predicts them.
  std::vector<double> linked(Context& context) const;
};

struct Metric {
  std::string name;
  bool higher_is_better;
  std::function<double(Context&, const MetricInputs&)> evaluate;
};

// The losses with which a metric may be used. kOwnLoss is those whose default metric it is, for a
// metric that reads the loss's parameter.
enum class MetricScope { kRegression, kOwnLoss, kClassification, kBinary, kRanking };

struct OneTarget;

struct MetricDescriptor {
  std::string_view name = kRequired;
  std::string_view title = kRequired;  // for reports
  MetricScope scope = kRequired;
  bool higher_is_better = kRequired;
  double (*of)(Context&, const OneTarget&) = kRequired;
};

std::span<const MetricDescriptor> all_metrics();

// Throws if there is no such metric for this loss and goal. "loss" names the default.
Metric find_metric(std::string_view name, const LossSettings& loss);

}  // namespace sapwood
