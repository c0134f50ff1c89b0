#include "learn/metrics.hpp"

#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/radix_sort.hpp"
#include "learn/losses.hpp"
#include "model/link.hpp"

namespace sapwood {

// The scores of one target, or of one level. A regressor's have been through the link.
struct OneTarget : MetricInputs {
  std::span<const double> y;
  double parameter;  // the loss's
  size_t cutoff;     // the k of a ranking metric at k
  bool linear_gain;
};

namespace {

constexpr size_t kTaskRows = 2048;

// The weighted mean of term(class probabilities, label).
template <class Term>
double mean_over_probabilities(Context& context, const OneTarget& scored, const Term& term) {
  const size_t rows = scored.targets.rows();
  std::vector<double> terms(rows);
  const size_t work = rows * scored.outputs * 20;
  context.parallel_for(ceil_div(rows, kTaskRows), work, [&](size_t task, size_t) {
    std::vector<double> probabilities(linked_width(scored.link, scored.outputs));
    const Range some = run(task, kTaskRows, rows);
    for (size_t row = some.begin; row < some.end; ++row) {
      for (size_t k = 0; k < scored.outputs; ++k) probabilities[k] = scored.scores[k * rows + row];
      apply_link(scored.link, probabilities.data(), probabilities.size());
      terms[row] = term(probabilities, static_cast<size_t>(scored.y[row]));
    }
  });
  return weighted_mean(context, scored.targets, [&](size_t row) { return terms[row]; });
}

double log_loss(Context& context, const OneTarget& scored) {
  return mean_over_probabilities(context, scored, [](std::span<const double> p, size_t label) {
    return -log_positive(larger(p[label], 0x1p-52));
  });
}

double accuracy(Context& context, const OneTarget& scored) {
  return mean_over_probabilities(context, scored, [](std::span<const double> p, size_t label) {
    return std::max_element(p.begin(), p.end()) == p.begin() + static_cast<ptrdiff_t>(label);
  });
}

double residual(const OneTarget& scored, size_t row) { return scored.scores[row] - scored.y[row]; }

double mean_squared_error(Context& context, const OneTarget& scored) {
  return weighted_mean(context, scored.targets,
                       [&](size_t row) { return residual(scored, row) * residual(scored, row); });
}

double root_mean_squared_error(Context& context, const OneTarget& scored) {
  return std::sqrt(mean_squared_error(context, scored));
}

double mean_absolute_error(Context& context, const OneTarget& scored) {
  return weighted_mean(context, scored.targets,
                       [&](size_t row) { return magnitude(residual(scored, row)); });
}

// Each error is divided by |y|, or by `least` if that is larger.
double percentage_error(Context& context, const OneTarget& scored, double least) {
  return weighted_mean(context, scored.targets, [&](size_t row) {
    return magnitude(residual(scored, row)) / larger(magnitude(scored.y[row]), least);
  });
}

double r2(Context& context, const OneTarget& scored) {
  const auto y = scored.y;
  const double mean = weighted_mean(context, scored.targets, [&](size_t row) { return y[row]; });
  const double variance = weighted_mean(
      context, scored.targets, [&](size_t row) { return (y[row] - mean) * (y[row] - mean); });
  const double error = mean_squared_error(context, scored);
  return variance > 0 ? 1 - error / variance : error == 0;
}

double mean_pinball_loss(Context& context, const OneTarget& scored) {
  return weighted_mean(context, scored.targets, [&](size_t row) {
    return residual(scored, row) * ((residual(scored, row) > 0) - scored.parameter);
  });
}

double mean_expectile_loss(Context& context, const OneTarget& scored) {
  return weighted_mean(context, scored.targets, [&](size_t row) {
    const double weight = expectile_weight(scored.scores[row], scored.y[row], scored.parameter);
    return weight * residual(scored, row) * residual(scored, row);
  });
}

double huber_loss(Context& context, const OneTarget& scored) {
  return weighted_mean(context, scored.targets, [&](size_t row) {
    const double error = magnitude(residual(scored, row)),
                 within = smaller(error, scored.parameter);
    return within * (error - within / 2);
  });
}

double deviance(Context& context, const OneTarget& scored, double power) {
  if (std::ranges::any_of(scored.y, [&](double y) { return y < 0 || (y == 0 && power == 2); })) {
    fail("a deviance cannot be computed, because it needs targets ",
         power == 2 ? "above 0." : "of 0 or more.");
  }
  return 2 * weighted_mean(context, scored.targets, [&](size_t row) {
           const double y = scored.y[row], mean = larger(scored.scores[row], 1e-150);
           const double log_y = log_positive(larger(y, 1e-300)), log_mean = log_positive(mean);
           if (power == 1) return y * (log_y - log_mean) - y + mean;
           if (power == 2) return log_mean - log_y + y / mean - 1;
           return (y > 0 ? exponential((2 - power) * log_y) : 0) / ((1 - power) * (2 - power)) -
                  y * exponential((1 - power) * log_mean) / (1 - power) +
                  exponential((2 - power) * log_mean) / (2 - power);
         });
}

struct ClassWeights {
  double positive = 0;
  double negative = 0;
};

// Calls visit(above, tied) for each distinct score from the highest down, and returns the totals.
// All workers' rows are gathered in row order and sorted stably, which fixes the order of the sums.
template <class Visit>
ClassWeights for_each_score(Context& context, const OneTarget& scored, const Visit& visit) {
  const auto scores = scored.scores.last(scored.targets.rows());  // of the positive class
  std::vector<int64_t> own;
  for (size_t row = 0; row < scored.targets.rows(); ++row) {
    const double sign = scored.y[row] > 0 ? 1 : -1;
    own.push_back(bits_as<int64_t>(order_key(-scores[row])));
    own.push_back(bits_as<int64_t>(sign * scored.targets.weight(row)));
  }
  const std::vector<int64_t> all = context.communicator().allgather(own);
  std::vector<std::pair<uint64_t, double>> rows(all.size() / 2);
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i] = {bits_as<uint64_t>(all[2 * i]), bits_as<double>(all[2 * i + 1])};
  }
  radix_sort(rows, [](const auto& row) { return row.first; });

  ClassWeights above, tied;
  for (size_t i = 0; i < rows.size(); ++i) {
    (rows[i].second > 0 ? tied.positive : tied.negative) += magnitude(rows[i].second);
    if (i + 1 < rows.size() && rows[i + 1].first == rows[i].first) continue;
    visit(above, tied);
    above = {above.positive + tied.positive, above.negative + tied.negative};
    tied = {};
  }
  if (above.positive == 0 || above.negative == 0) {
    fail("roc_auc and average_precision need rows of both classes, and the rows scored have one.");
  }
  return above;
}

double roc_auc(Context& context, const OneTarget& scored) {
  double area = 0;
  const auto total = for_each_score(context, scored, [&](ClassWeights above, ClassWeights tied) {
    area += tied.negative * (above.positive + tied.positive / 2);
  });
  return area / (total.positive * total.negative);
}

double average_precision(Context& context, const OneTarget& scored) {
  double area = 0;
  const auto total = for_each_score(context, scored, [&](ClassWeights above, ClassWeights tied) {
    const double found = above.positive + tied.positive;
    if (found > 0) area += tied.positive * found / (found + above.negative + tied.negative);
  });
  return area / total.positive;
}

using enum MetricScope;

constexpr MetricDescriptor kMetrics[] = {
    {"root_mean_squared_error", "root mean squared error", kRegression, false,
     root_mean_squared_error},
    {"mean_squared_error", "mean squared error", kRegression, false, mean_squared_error},
    {"mean_absolute_error", "mean absolute error", kRegression, false, mean_absolute_error},
    {"mean_absolute_percentage_error", "mean absolute percentage error", kRegression, false,
     [](Context& c, const OneTarget& s) { return percentage_error(c, s, 0x1p-52); }},
    {"mean_floored_percentage_error", "mean floored percentage error", kRegression, false,
     [](Context& c, const OneTarget& s) { return percentage_error(c, s, 1); }},
    {"r2", "R²", kRegression, true, r2},
    {"mean_poisson_deviance", "mean Poisson deviance", kRegression, false,
     [](Context& c, const OneTarget& s) { return deviance(c, s, 1); }},
    {"mean_gamma_deviance", "mean gamma deviance", kRegression, false,
     [](Context& c, const OneTarget& s) { return deviance(c, s, 2); }},
    {"mean_tweedie_deviance", "mean Tweedie deviance", kOwnLoss, false,
     [](Context& c, const OneTarget& s) { return deviance(c, s, s.parameter); }},
    {"mean_pinball_loss", "mean pinball loss", kOwnLoss, false, mean_pinball_loss},
    {"mean_expectile_loss", "mean expectile loss", kOwnLoss, false, mean_expectile_loss},
    {"huber_loss", "Huber loss", kOwnLoss, false, huber_loss},
    {"log_loss", "log loss", kClassification, false, log_loss},
    {"accuracy", "accuracy", kClassification, true, accuracy},
    {"roc_auc", "ROC AUC", kBinary, true, roc_auc},
    {"average_precision", "average precision", kBinary, true, average_precision},
    {"ndcg", "NDCG", kRanking, true,
     [](Context& c, const OneTarget& s) {
       return ndcg(c, s.targets, s.scores, s.cutoff, s.linear_gain);
     }},
    {"map", "MAP", kRanking, true,
     [](Context& c, const OneTarget& s) {
       return mean_average_precision(c, s.targets, s.scores, s.cutoff);
     }},
};

constexpr std::string_view without_cutoff(std::string_view name) {
  return name.substr(0, name.find('@'));
}

constexpr bool suits(const MetricDescriptor& metric, const LossDescriptor& loss) {
  switch (metric.scope) {
    case kRegression:
      return loss.task == LossTask::kRegression;
    case kOwnLoss:
      return metric.name == loss.default_metric;
    case kClassification:
      return loss.task == LossTask::kBinary || loss.task == LossTask::kMulticlass;
    case kBinary:
      return loss.task == LossTask::kBinary;
    case kRanking:
      return loss.task == LossTask::kRanking;
  }
  return false;
}

constexpr bool has_default_metric(const LossDescriptor& loss) {
  return std::ranges::any_of(kMetrics, [&](const MetricDescriptor& metric) {
    return metric.name == without_cutoff(loss.default_metric) && suits(metric, loss);
  });
}
static_assert(std::ranges::all_of(kLosses, has_default_metric));

double mean_over_targets(Context& context, const MetricInputs& scored,
                         const MetricDescriptor& metric, size_t cutoff, bool linear_gain) {
  const Targets& targets = scored.targets;
  const bool has_classes = metric.scope == kClassification || metric.scope == kBinary;
  if (has_classes && scored.link != Link::kLogisticEach)
    return metric.of(context, {scored, targets.values(), 0, cutoff, linear_gain});
  const std::vector<double> linked = has_classes || scored.link == Link::kIdentity
                                         ? std::vector<double>()
                                         : scored.linked(context);
  std::vector<double> column(linked.size() / scored.outputs);
  double total = 0;
  for (size_t k = 0; k < scored.outputs; ++k) {
    for (size_t row = 0; row < column.size(); ++row) column[row] = linked[row * scored.outputs + k];
    const auto own =
        linked.empty() ? scored.scores.subspan(k * targets.rows(), targets.rows()) : column;
    const MetricInputs one{has_classes ? Link::kLogistic : Link::kIdentity, 1, own, targets};
    const double parameter = scored.parameters.empty() ? 0 : scored.parameters[k];
    total += metric.of(context, {one, targets.of(k), parameter, cutoff, linear_gain});
  }
  return total / static_cast<double>(scored.outputs);
}

}  // namespace

std::span<const MetricDescriptor> all_metrics() { return kMetrics; }

std::vector<double> MetricInputs::linked(Context& context) const {
  const size_t count = targets.rows(), width = linked_width(link, outputs);
  std::vector<double> all(count * width);
  context.for_each_run(count, kTaskRows, 20 * outputs, [&](Range some, size_t) {
    for (size_t row = some.begin; row < some.end; ++row) {
      for (size_t k = 0; k < outputs; ++k) all[row * width + k] = scores[k * count + row];
      apply_link(link, &all[row * width], width);
    }
  });
  return all;
}

Metric find_metric(std::string_view name, const LossSettings& loss) {
  if (name == "loss") name = loss.descriptor->default_metric;
  const std::string_view stem = without_cutoff(name);
  size_t cutoff = kNone;
  if (stem != name)
    std::from_chars(name.data() + stem.size() + 1, name.data() + name.size(), cutoff);
  const bool is_valid =
      stem == name || (loss.goal.ranks && cutoff > 0 && name == text(stem, "@", cutoff));
  std::string suitable;
  for (const MetricDescriptor& metric : kMetrics) {
    if (!suits(metric, *loss.descriptor)) continue;
    suitable += text(", '", metric.name, "'");
    if (!is_valid || stem != metric.name) continue;
    return {
        std::string(name), metric.higher_is_better,
        [&metric, cutoff, linear = loss.linear_gain](Context& context, const MetricInputs& scored) {
          return mean_over_targets(context, scored, metric, cutoff, linear);
        }};
  }
  if (loss.goal.ranks) suitable += ", those of the first few places, such as 'ndcg@10'";
  const size_t classes = loss.goal.classes;
  fail("metrics names '", name, "', but for ",
       classes == 0 ? text("loss='", loss.descriptor->name, "'") : text(classes, " classes"),
       " the metrics are 'loss'", suitable,
       ", and any Metric that you give. A model file keeps only the name of one.");
}

}  // namespace sapwood
