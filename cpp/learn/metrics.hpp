// The built-in metrics, which boosting logs and stops on, and Python's reports and commands show.
// Each is weighted, is named as scikit-learn names its function, and has the same value however the
// rows are divided among threads and workers. With several targets or levels, it is the mean of its
// values for each. They are listed in learn/metric_table.hpp.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "learn/curve.hpp"
#include "learn/ranking.hpp"

namespace sapwood {

// The scores of a set of rows on a GPU, which has the built-in metrics computed there.
class DeviceScores {
 public:
  virtual ~DeviceScores() = default;

  // For each target, the weighted fixed-point sum of the terms of all_metrics()[metric].
  virtual std::vector<double> sum_terms(size_t metric, std::span<const double> parameters) = 0;

  // Of one output's curve.
  virtual CurveTotals curve_totals(size_t metric, size_t output) = 0;

  // Nothing if a query is too large for the GPU.
  virtual std::optional<double> mean_over_queries(const QueryMetric& metric) = 0;

  // A copy of the raw scores, which is valid until they change.
  virtual std::span<const double> on_host() = 0;

  // keep copies the scores within the GPU, and kept downloads the latest such copy.
  virtual void keep() = 0;
  virtual std::vector<double> kept() const = 0;
};

struct MetricInputs {
  Link link;
  size_t outputs;
  std::span<const double> scores;  // raw, by output and then row
  const Targets& targets;
  std::span<const double> parameters = {};  // the loss's, by output
  RowSet rows = RowSet::kValidation;
  DeviceScores* on_device = nullptr;  // if set, it stands for `scores`

  std::span<const double> host_scores() const { return on_device ? on_device->on_host() : scores; }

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

// One row's predictions of one target: a number, or the probability of each class.
struct ScoredRow {
  const double* predictions;
  size_t width;
  double y, parameter;

  SAPWOOD_INLINE double residual() const { return predictions[0] - y; }
  SAPWOOD_INLINE size_t label() const { return static_cast<size_t>(y); }
};

// A row's unweighted term of a mean. It is compiled for the CPU and the GPU.
using MetricTerm = double(ScoredRow);

// The weighted mean of one target's terms.
struct TermMean {
  double mean;
  const Targets& targets;
  size_t target;
  double parameter;
};

struct MetricDescriptor {
  std::string_view name = kRequired;
  std::string_view title = kRequired;  // for reports
  MetricScope scope = kRequired;
  bool higher_is_better = kRequired;
  std::variant<MetricTerm*, RankingMetric, CurveArea*> method = kRequired;
  double (*finish)(Context&, const TermMean&) = nullptr;  // if the metric is not the mean itself
  std::optional<double> parameter = {};                   // the terms', if it is not the loss's
};

std::span<const MetricDescriptor> all_metrics();

// Throws if there is no such metric for this loss and goal. "loss" names the default.
Metric find_metric(std::string_view name, const LossSettings& loss);

}  // namespace sapwood
