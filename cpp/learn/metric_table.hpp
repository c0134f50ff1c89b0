// The table of built-in metrics, and the functions that its entries name.
//
// Most metrics are the weighted mean of a term for each row. The CPU's loops and the GPU's kernels
// are instantiated from the table, so a new metric is one entry here.
#pragma once

#include <cmath>

#include "learn/losses.hpp"
#include "learn/metrics.hpp"

namespace sapwood {

// Terms.

SAPWOOD_INLINE double squared_error_term(ScoredRow row) { return row.residual() * row.residual(); }
SAPWOOD_INLINE double absolute_error_term(ScoredRow row) { return magnitude(row.residual()); }

// The error is divided by |y|, or by the parameter if that is larger.
SAPWOOD_INLINE double percentage_error_term(ScoredRow row) {
  return magnitude(row.residual()) / larger(magnitude(row.y), row.parameter);
}

SAPWOOD_INLINE double pinball_term(ScoredRow row) {
  return row.residual() * ((row.residual() > 0) - row.parameter);
}

SAPWOOD_INLINE double expectile_term(ScoredRow row) {
  const double weight = expectile_weight(row.predictions[0], row.y, row.parameter);
  return weight * row.residual() * row.residual();
}

SAPWOOD_INLINE double huber_term(ScoredRow row) {
  const double error = magnitude(row.residual()), within = smaller(error, row.parameter);
  return within * (error - within / 2);
}

SAPWOOD_INLINE bool has_deviance(double y, double power) { return y > 0 || (y == 0 && power != 2); }

// Half the Tweedie deviance. The parameter is the power.
SAPWOOD_INLINE double deviance_term(ScoredRow row) {
  const double y = row.y, power = row.parameter, mean = larger(row.predictions[0], 1e-150);
  if (!has_deviance(y, power)) return kInfinity;
  const double log_y = log_positive(larger(y, 1e-300)), log_mean = log_positive(mean);
  if (power == 1) return y * (log_y - log_mean) - y + mean;
  if (power == 2) return log_mean - log_y + y / mean - 1;
  return (y > 0 ? exponential((2 - power) * log_y) : 0) / ((1 - power) * (2 - power)) -
         y * exponential((1 - power) * log_mean) / (1 - power) +
         exponential((2 - power) * log_mean) / (2 - power);
}

SAPWOOD_INLINE double log_loss_term(ScoredRow row) {
  return -log_positive(larger(row.predictions[row.label()], 0x1p-52));
}

SAPWOOD_INLINE double accuracy_term(ScoredRow row) {
  size_t best = 0;
  for (size_t k = 1; k < row.width; ++k) {
    if (row.predictions[best] < row.predictions[k]) best = k;
  }
  return best == row.label() ? 1 : 0;
}

// From the mean of the terms to the metric.

inline double root_of_mean(Context&, const TermMean& terms) { return std::sqrt(terms.mean); }
double r2_of_mean(Context&, const TermMean& terms);
double deviance_of_mean(Context&, const TermMean& terms);

// Areas under curves. The metric is their sum, over that of a perfect ranking.

SAPWOOD_INLINE double roc_area(CurvePoint from, CurvePoint to) {
  return double(to.negative - from.negative) * double(from.positive + to.positive);
}

SAPWOOD_INLINE double precision_area(CurvePoint from, CurvePoint to) {
  if (to.positive == 0) return 0;
  const double precision = double(to.positive) / double(to.positive + to.negative);
  return double(to.positive - from.positive) * precision;
}

inline constexpr MetricDescriptor kMetrics[] = {
    {"root_mean_squared_error", "root mean squared error", MetricScope::kRegression, false,
     squared_error_term, root_of_mean},
    {"mean_squared_error", "mean squared error", MetricScope::kRegression, false,
     squared_error_term},
    {"mean_absolute_error", "mean absolute error", MetricScope::kRegression, false,
     absolute_error_term},
    {"mean_absolute_percentage_error", "mean absolute percentage error", MetricScope::kRegression,
     false, percentage_error_term, nullptr, 0x1p-52},
    {"mean_floored_percentage_error", "mean floored percentage error", MetricScope::kRegression,
     false, percentage_error_term, nullptr, 1.0},
    {"r2", "R²", MetricScope::kRegression, true, squared_error_term, r2_of_mean},
    {"mean_poisson_deviance", "mean Poisson deviance", MetricScope::kRegression, false,
     deviance_term, deviance_of_mean, 1.0},
    {"mean_gamma_deviance", "mean gamma deviance", MetricScope::kRegression, false, deviance_term,
     deviance_of_mean, 2.0},
    {"mean_tweedie_deviance", "mean Tweedie deviance", MetricScope::kOwnLoss, false, deviance_term,
     deviance_of_mean},
    {"mean_pinball_loss", "mean pinball loss", MetricScope::kOwnLoss, false, pinball_term},
    {"mean_expectile_loss", "mean expectile loss", MetricScope::kOwnLoss, false, expectile_term},
    {"huber_loss", "Huber loss", MetricScope::kOwnLoss, false, huber_term},
    {"log_loss", "log loss", MetricScope::kClassification, false, log_loss_term},
    {"accuracy", "accuracy", MetricScope::kClassification, true, accuracy_term},
    {"roc_auc", "ROC AUC", MetricScope::kBinary, true, roc_area},
    {"average_precision", "average precision", MetricScope::kBinary, true, precision_area},
    {"ndcg", "NDCG", MetricScope::kRanking, true, RankingMetric::kNdcg},
    {"map", "MAP", MetricScope::kRanking, true, RankingMetric::kAveragePrecision},
};

// Calls use.operator()<function>() with the method of kMetrics[index], if that is a Function. It
// reads the table only at compile time, so the CUDA library may call it.
template <class Function, size_t Index = 0, class Use>
void with_metric_function(size_t index, const Use& use) {
  if constexpr (Index < std::size(kMetrics)) {
    if constexpr (std::holds_alternative<Function*>(kMetrics[Index].method)) {
      if (index == Index) use.template operator()<std::get<Function*>(kMetrics[Index].method)>();
    }
    with_metric_function<Function, Index + 1>(index, use);
  }
}

}  // namespace sapwood
