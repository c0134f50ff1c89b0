#include "learn/metrics.hpp"

#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/fixed_sum.hpp"
#include "base/radix_sort.hpp"
#include "learn/ranking.hpp"
#include "model/link.hpp"

namespace sapwood {
namespace {

constexpr size_t kTaskRows = 2048;

// All the scores that one target has. Those of numbers have been through the link.
struct ScoredTarget : MetricInputs {
  std::span<const double> y;
  double parameter;
};

template <class Term>
double weighted_mean(Context& context, const Targets& targets, const Term& term) {
  const auto weighted = [&](size_t row) { return term(row) * targets.weight(row); };
  return fixed_sum(context, targets.rows(), weighted) / targets.total_weight();
}

// The weighted mean of term(class probabilities, label).
template <class Term>
double mean_over_probabilities(Context& context, const ScoredTarget& scored, const Term& term) {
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

double log_loss(Context& context, const ScoredTarget& scored) {
  return mean_over_probabilities(context, scored, [](std::span<const double> p, size_t label) {
    return -log_positive(larger(p[label], 0x1p-52));
  });
}

double accuracy(Context& context, const ScoredTarget& scored) {
  return mean_over_probabilities(context, scored, [](std::span<const double> p, size_t label) {
    return std::max_element(p.begin(), p.end()) == p.begin() + static_cast<ptrdiff_t>(label);
  });
}

double residual(const ScoredTarget& scored, size_t row) {
  return scored.scores[row] - scored.y[row];
}

double mean_squared_error(Context& context, const ScoredTarget& scored) {
  return weighted_mean(context, scored.targets,
                       [&](size_t row) { return residual(scored, row) * residual(scored, row); });
}

double root_mean_squared_error(Context& context, const ScoredTarget& scored) {
  return std::sqrt(mean_squared_error(context, scored));
}

double mean_absolute_error(Context& context, const ScoredTarget& scored) {
  return weighted_mean(context, scored.targets,
                       [&](size_t row) { return magnitude(residual(scored, row)); });
}

// A target that is nearer 0 than `least` counts as that large.
double percentage_error(Context& context, const ScoredTarget& scored, double least) {
  return weighted_mean(context, scored.targets, [&](size_t row) {
    return magnitude(residual(scored, row)) / larger(magnitude(scored.y[row]), least);
  });
}

double r2(Context& context, const ScoredTarget& scored) {
  const auto y = scored.y;
  const double mean = weighted_mean(context, scored.targets, [&](size_t row) { return y[row]; });
  const double variance = weighted_mean(
      context, scored.targets, [&](size_t row) { return (y[row] - mean) * (y[row] - mean); });
  const double error = mean_squared_error(context, scored);
  return variance > 0 ? 1 - error / variance : error == 0;
}

double mean_pinball_loss(Context& context, const ScoredTarget& scored) {
  return weighted_mean(context, scored.targets, [&](size_t row) {
    return residual(scored, row) * ((residual(scored, row) > 0) - scored.parameter);
  });
}

double huber_loss(Context& context, const ScoredTarget& scored) {
  return weighted_mean(context, scored.targets, [&](size_t row) {
    const double gap = magnitude(residual(scored, row)), within = smaller(gap, scored.parameter);
    return within * (gap - within / 2);
  });
}

double deviance(Context& context, const ScoredTarget& scored, double power) {
  if (std::ranges::any_of(scored.y, [&](double y) { return y < 0 || (y == 0 && power == 2); })) {
    fail("metrics names a deviance, which needs targets ",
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
ClassWeights for_each_score(Context& context, const ScoredTarget& scored, const Visit& visit) {
  std::vector<int64_t> own;
  for (size_t row = 0; row < scored.targets.rows(); ++row) {
    const double sign = scored.y[row] > 0 ? 1 : -1;
    own.push_back(bits_as<int64_t>(order_key(-scored.scores[row])));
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

double roc_auc(Context& context, const ScoredTarget& scored) {
  double area = 0;
  const auto total = for_each_score(context, scored, [&](ClassWeights above, ClassWeights tied) {
    area += tied.negative * (above.positive + tied.positive / 2);
  });
  return area / (total.positive * total.negative);
}

double average_precision(Context& context, const ScoredTarget& scored) {
  double area = 0;
  const auto total = for_each_score(context, scored, [&](ClassWeights above, ClassWeights tied) {
    const double found = above.positive + tied.positive;
    if (found > 0) area += tied.positive * found / (found + above.negative + tied.negative);
  });
  return area / total.positive;
}

using Measure = double (*)(Context&, const ScoredTarget&);

double mean_over_targets(Context& context, const MetricInputs& scored, Measure measure) {
  const Targets& targets = scored.targets;
  if (scored.link == Link::kLogistic || scored.link == Link::kSoftmax) {
    return measure(context, {scored, targets.values(), 0});
  }
  const bool has_classes = scored.link == Link::kLogisticEach;
  const std::vector<double> linked = has_classes || scored.link == Link::kIdentity
                                         ? std::vector<double>()
                                         : scored.linked(context);
  std::vector<double> column(linked.size() / scored.outputs);
  double total = 0;
  for (size_t k = 0; k < scored.outputs; ++k) {
    for (size_t row = 0; row < column.size(); ++row) column[row] = linked[row * scored.outputs + k];
    const auto own =
        linked.empty() ? scored.scores.subspan(k * targets.rows(), targets.rows()) : column;
    total += measure(context, {{has_classes ? Link::kLogistic : Link::kIdentity, 1, own, targets},
                               targets.of(k),
                               scored.parameters.empty() ? 0 : scored.parameters[k]});
  }
  return total / static_cast<double>(scored.outputs);
}

// The default is first.
std::vector<Metric> metrics_for(const LossSettings& loss) {
  std::vector<Metric> all;
  const auto add = [&](const char* name, bool higher_is_better, Measure measure,
                       std::string_view default_for = "") {
    all.insert(loss.name == default_for ? all.begin() : all.end(),
               {name, higher_is_better, [=](Context& context, const MetricInputs& scored) {
                  return mean_over_targets(context, scored, measure);
                }});
  };
  if (loss.goal.classes > 0) {
    add("log_loss", false, log_loss);
    add("accuracy", true, accuracy);
    if (loss.goal.classes != 2) return all;
    add("roc_auc", true, roc_auc);
    add("average_precision", true, average_precision);
    return all;
  }
  add("root_mean_squared_error", false, root_mean_squared_error);
  add("mean_squared_error", false, mean_squared_error);
  add("mean_absolute_error", false, mean_absolute_error, "absolute_error");
  add("mean_absolute_percentage_error", false,
      [](Context& c, const ScoredTarget& s) { return percentage_error(c, s, 0x1p-52); });
  add("mean_floored_percentage_error", false,
      [](Context& c, const ScoredTarget& s) { return percentage_error(c, s, 1); });
  add("r2", true, r2);
  add(
      "mean_poisson_deviance", false,
      [](Context& c, const ScoredTarget& s) { return deviance(c, s, 1); }, "poisson");
  add(
      "mean_gamma_deviance", false,
      [](Context& c, const ScoredTarget& s) { return deviance(c, s, 2); }, "gamma");
  if (loss.name == "tweedie") {
    add(
        "mean_tweedie_deviance", false,
        [](Context& c, const ScoredTarget& s) { return deviance(c, s, s.parameter); }, loss.name);
  }
  if (loss.name == "quantile") add("mean_pinball_loss", false, mean_pinball_loss, loss.name);
  if (loss.loss == Loss::kHuber) add("huber_loss", false, huber_loss, loss.name);
  return all;
}

Metric ranking_metric(std::string_view name, bool linear_gain) {
  const std::string_view stem = name.substr(0, name.find('@'));
  size_t ranks = kNone;
  if (stem != name)
    std::from_chars(name.data() + stem.size() + 1, name.data() + name.size(), ranks);
  if ((stem != "ndcg" && stem != "map") || ranks == 0 ||
      (stem != name && name != text(stem, "@", ranks))) {
    fail("metrics names '", name,
         "', but for ranking the metrics are 'loss', 'ndcg', 'map', and those "
         "of the first few places, such as 'ndcg@10'.");
  }
  return {std::string(name), true,
          [=, is_map = stem == "map"](Context& context, const MetricInputs& scored) {
            return is_map ? mean_average_precision(context, scored.targets, scored.scores, ranks)
                          : ndcg(context, scored.targets, scored.scores, ranks, linear_gain);
          }};
}

}  // namespace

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
  if (loss.goal.ranks) return ranking_metric(name == "loss" ? "ndcg@10" : name, loss.linear_gain);
  std::string suitable;
  for (const Metric& metric : metrics_for(loss)) {
    if (name == metric.name || name == "loss") return metric;
    suitable += text(", '", metric.name, "'");
  }
  const size_t classes = loss.goal.classes;
  fail("metrics names '", name, "', but for ",
       classes == 0 ? text("loss='", loss.name, "'") : text(classes, " classes"),
       " the metrics are 'loss'", suitable,
       ", and any Metric that you give. A model file keeps only the name of one.");
}

}  // namespace sapwood
