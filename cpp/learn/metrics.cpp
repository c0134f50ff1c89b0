#include "learn/metrics.hpp"

#include <array>
#include <cmath>

#include "base/error.hpp"
#include "base/fixed_sum.hpp"
#include "base/radix_sort.hpp"
#include "model/link.hpp"

namespace sapwood {
namespace {

template <class Term>
double weighted_mean(Context& context, const Targets& targets, const Term& term) {
  const auto weighted = [&](size_t row) { return term(row) * targets.weight(row); };
  return fixed_sum(context, targets.rows(), weighted) / targets.total_weight();
}

// The weighted mean of term(class probabilities, label).
template <class Term>
double mean_over_probabilities(Context& context, const Scored& scored, const Term& term) {
  constexpr size_t kTaskRows = 2048;
  const size_t rows = scored.targets.rows();
  std::vector<double> terms(rows);
  const size_t work = rows * scored.outputs * 20;
  context.parallel_for(ceil_div(rows, kTaskRows), work, [&](size_t task, size_t) {
    std::vector<double> probabilities(linked_width(scored.link, scored.outputs));
    const Range some = run(task, kTaskRows, rows);
    for (size_t row = some.begin; row < some.end; ++row) {
      for (size_t k = 0; k < scored.outputs; ++k) probabilities[k] = scored.scores[k * rows + row];
      apply_link(scored.link, probabilities.data(), probabilities.size());
      terms[row] = term(probabilities, static_cast<size_t>(scored.targets.values()[row]));
    }
  });
  return weighted_mean(context, scored.targets, [&](size_t row) { return terms[row]; });
}

double log_loss(Context& context, const Scored& scored) {
  return mean_over_probabilities(context, scored, [](std::span<const double> p, size_t label) {
    return -log_positive(larger(p[label], 0x1p-52));
  });
}

double accuracy(Context& context, const Scored& scored) {
  return mean_over_probabilities(context, scored, [](std::span<const double> p, size_t label) {
    return std::max_element(p.begin(), p.end()) == p.begin() + static_cast<ptrdiff_t>(label);
  });
}

double residual(const Scored& scored, size_t row) {
  return scored.scores[row] - scored.targets.values()[row];
}

double mean_squared_error(Context& context, const Scored& scored) {
  return weighted_mean(context, scored.targets,
                       [&](size_t row) { return residual(scored, row) * residual(scored, row); });
}

double root_mean_squared_error(Context& context, const Scored& scored) {
  return std::sqrt(mean_squared_error(context, scored));
}

double mean_absolute_error(Context& context, const Scored& scored) {
  return weighted_mean(context, scored.targets,
                       [&](size_t row) { return magnitude(residual(scored, row)); });
}

double r2(Context& context, const Scored& scored) {
  const auto y = scored.targets.values();
  const double mean = weighted_mean(context, scored.targets, [&](size_t row) { return y[row]; });
  const double variance = weighted_mean(
      context, scored.targets, [&](size_t row) { return (y[row] - mean) * (y[row] - mean); });
  const double error = mean_squared_error(context, scored);
  return variance > 0 ? 1 - error / variance : error == 0;
}

struct ClassWeights {
  double positive = 0;
  double negative = 0;
};

// Calls visit(above, tied) for each distinct score from the highest down, and returns the totals.
// All workers' rows are gathered in row order and sorted stably, which fixes the order of the sums.
template <class Visit>
ClassWeights for_each_score(Context& context, const Scored& scored, const Visit& visit) {
  std::vector<int64_t> own;
  for (size_t row = 0; row < scored.targets.rows(); ++row) {
    const double sign = scored.targets.values()[row] > 0 ? 1 : -1;
    own.push_back(bits_as<int64_t>(order_key(-scored.scores[row])));
    own.push_back(bits_as<int64_t>(sign * scored.targets.weight(row)));
  }
  const std::vector<int64_t> all = context.communicator().gather(own);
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

double roc_auc(Context& context, const Scored& scored) {
  double area = 0;
  const auto total = for_each_score(context, scored, [&](ClassWeights above, ClassWeights tied) {
    area += tied.negative * (above.positive + tied.positive / 2);
  });
  return area / (total.positive * total.negative);
}

double average_precision(Context& context, const Scored& scored) {
  double area = 0;
  const auto total = for_each_score(context, scored, [&](ClassWeights above, ClassWeights tied) {
    const double found = above.positive + tied.positive;
    if (found > 0) area += tied.positive * found / (found + above.negative + tied.negative);
  });
  return area / total.positive;
}

// The first that suits a task is its default.
constexpr std::array<Metric, 8> kMetrics{{
    {"root_mean_squared_error", false, 0, 0, root_mean_squared_error},
    {"mean_squared_error", false, 0, 0, mean_squared_error},
    {"mean_absolute_error", false, 0, 0, mean_absolute_error},
    {"r2", true, 0, 0, r2},
    {"log_loss", false, 1, kNone, log_loss},
    {"accuracy", true, 1, kNone, accuracy},
    {"roc_auc", true, 2, 2, roc_auc},
    {"average_precision", true, 2, 2, average_precision},
}};

}  // namespace

const Metric& find_metric(std::string_view name, size_t classes) {
  std::string suitable;
  for (const Metric& metric : kMetrics) {
    if (classes < metric.least_classes || classes > metric.most_classes) continue;
    if (name == metric.name || name == "loss") return metric;
    suitable += text(", '", metric.name, "'");
  }
  fail("metrics names '", name, "', but for ",
       classes == 0 ? "regression" : text(classes, " classes"), " the metrics are 'loss'", suitable,
       ".");
}

}  // namespace sapwood
