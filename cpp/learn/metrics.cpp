#include "learn/metrics.hpp"

#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/radix_sort.hpp"
#include "learn/loss_kernels.hpp"
#include "learn/metric_table.hpp"
#include "model/link.hpp"

namespace sapwood {
namespace {

constexpr size_t kTaskRows = 2048;

// The scores of one target, or of one level. A regressor's have been through the link.
struct OneTarget : MetricInputs {
  std::span<const double> y;
  double parameter;
};

// The scores may be probabilities already, under the identity link.
template <MetricTerm* Term>
double mean_over_probabilities(Context& context, size_t metric, const OneTarget& scored) {
  const size_t rows = scored.targets.rows(), outputs = scored.outputs;
  const auto kernels = context.kernels<LossKernels>();
  const size_t task_rows = std::max(kTaskRows / outputs, 8 * LossKernels::kSoftmaxRows);
  std::vector<double> terms(rows);
  context.for_each_run(rows, task_rows, 10 * outputs, [&](Range some, size_t) {
    const double *scores = &scored.scores[some.begin], *y = &scored.y[some.begin];
    double* own = &terms[some.begin];
    if (scored.link == Link::kLogistic)
      return kernels.binary_terms(metric, scores, y, scored.parameter, some.size(), own);
    std::vector<double> scratch(outputs * (LossKernels::kSoftmaxRows + 1));
    if (scored.link == Link::kSoftmax) {
      return kernels.softmax_terms(metric, scores, rows, outputs, y, scored.parameter, some.size(),
                                   scratch.data(), own);
    }
    for (size_t i = 0; i < some.size(); ++i) {
      for (size_t k = 0; k < outputs; ++k) scratch[k] = scores[k * rows + i];
      apply_link(scored.link, scratch.data(), outputs);
      own[i] = Term({scratch.data(), outputs, y[i], scored.parameter});
    }
  });
  return weighted_mean(context, scored.targets, [&](size_t row) { return terms[row]; });
}

template <MetricTerm* Term>
double mean_over_numbers(Context& context, const OneTarget& scored) {
  return weighted_mean(context, scored.targets, [&](size_t row) {
    return Term({&scored.scores[row], 1, scored.y[row], scored.parameter});
  });
}

// Every worker gathers and sorts all the rows.
CurveTotals curve_totals(Context& context, CurveArea* area, const OneTarget& scored) {
  const Targets& targets = scored.targets;
  const auto scores = scored.scores.last(targets.rows());
  const CurveSteps steps(targets);
  std::vector<int64_t> own;
  for (size_t row = 0; row < targets.rows(); ++row) {
    own.push_back(bits_as<int64_t>(order_key(-scores[row])));
    own.push_back(steps.signed_weight(scored.y[row], targets.weight(row)));
  }
  const std::vector<int64_t> all = context.communicator().allgather(own);
  std::vector<std::pair<uint64_t, int64_t>> rows(all.size() / 2);
  for (size_t i = 0; i < rows.size(); ++i)
    rows[i] = {bits_as<uint64_t>(all[2 * i]), all[2 * i + 1]};
  radix_sort(rows, [](const auto& row) { return row.first; });

  std::vector<double> areas(rows.size());
  CurvePoint from{}, to{};
  for (size_t i = 0; i < rows.size(); ++i) {
    to = to + CurveSteps::step(rows[i].second);
    if (i + 1 == rows.size() || rows[i + 1].first != rows[i].first)
      areas[i] = area(std::exchange(from, to), to);
  }
  const double* share = areas.data() + targets.first_row();
  return {fixed_sum(context, targets.rows(), [&](size_t i) { return share[i]; }), to};
}

double share_of_perfect(CurveArea* area, CurveTotals totals) {
  if (totals.end.positive == 0 || totals.end.negative == 0)
    fail("roc_auc and average_precision need rows of both classes, and the rows scored have one.");
  const CurvePoint corner{totals.end.positive, 0};
  return totals.area / (area({}, corner) + area(corner, totals.end));
}

using enum MetricScope;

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

bool has_classes(const MetricDescriptor& metric) {
  return metric.scope == kClassification || metric.scope == kBinary;
}

size_t index_of(const MetricDescriptor& metric) { return static_cast<size_t>(&metric - kMetrics); }

// Whether the outputs are the classes of one target, and not a target or a level each.
bool joins_outputs(const MetricDescriptor& metric, Link link) {
  return has_classes(metric) && link != Link::kLogisticEach;
}

// The metric before its `finish`.
double value_on_host(Context& context, const MetricDescriptor& metric, const OneTarget& scored) {
  if (const auto* area = std::get_if<CurveArea*>(&metric.method))
    return share_of_perfect(*area, curve_totals(context, *area, scored));
  double mean = 0;
  with_metric_function<MetricTerm>(index_of(metric), [&]<MetricTerm * Term>() {
    mean = has_classes(metric) ? mean_over_probabilities<Term>(context, index_of(metric), scored)
                               : mean_over_numbers<Term>(context, scored);
  });
  return mean;
}

// These two give each target's value before the metric's `finish`.
std::vector<double> values_on_device(const MetricDescriptor& metric, const MetricInputs& scored,
                                     std::span<const double> parameters) {
  std::vector<double> values;
  if (const auto* area = std::get_if<CurveArea*>(&metric.method)) {
    for (size_t k = scored.outputs - parameters.size(); k < scored.outputs; ++k)
      values.push_back(
          share_of_perfect(*area, scored.on_device->curve_totals(index_of(metric), k)));
    return values;
  }
  for (const double sum : scored.on_device->sum_terms(index_of(metric), parameters))
    values.push_back(sum / scored.targets.total_weight());
  return values;
}

std::vector<double> values_by_target(Context& context, const MetricDescriptor& metric,
                                     const MetricInputs& scored,
                                     std::span<const double> parameters) {
  if (scored.on_device) return values_on_device(metric, scored, parameters);
  const Targets& targets = scored.targets;
  const auto scores = scored.scores;
  if (joins_outputs(metric, scored.link)) {
    const MetricInputs all{scored.link, scored.outputs, scores, targets};
    return {value_on_host(context, metric, {all, targets.values(), parameters[0]})};
  }
  const std::vector<double> linked = has_classes(metric) || scored.link == Link::kIdentity
                                         ? std::vector<double>()
                                         : scored.linked(context);
  std::vector<double> column(linked.size() / scored.outputs), values;
  for (size_t k = 0; k < scored.outputs; ++k) {
    for (size_t row = 0; row < column.size(); ++row) column[row] = linked[row * scored.outputs + k];
    const auto own = linked.empty() ? scores.subspan(k * targets.rows(), targets.rows()) : column;
    const MetricInputs one{has_classes(metric) ? Link::kLogistic : Link::kIdentity, 1, own,
                           targets};
    values.push_back(value_on_host(context, metric, {one, targets.of(k), parameters[k]}));
  }
  return values;
}

double mean_over_targets(Context& context, const MetricDescriptor& metric,
                         const MetricInputs& scored) {
  std::vector<double> parameters(joins_outputs(metric, scored.link) ? 1 : scored.outputs);
  for (size_t k = 0; k < parameters.size(); ++k)
    parameters[k] = metric.parameter.value_or(scored.parameters.empty() ? 0 : scored.parameters[k]);
  double total = 0;
  for (size_t k = 0; const double value : values_by_target(context, metric, scored, parameters)) {
    total +=
        metric.finish ? metric.finish(context, {value, scored.targets, k, parameters[k]}) : value;
    ++k;
  }
  return total / static_cast<double>(parameters.size());
}

double ranking_metric(Context& context, const QueryMetric& metric, const MetricInputs& scored) {
  const auto found = scored.on_device ? scored.on_device->mean_over_queries(metric) : std::nullopt;
  return found ? *found : mean_over_queries(context, metric, scored.targets, scored.host_scores());
}

}  // namespace

double r2_of_mean(Context& context, const TermMean& terms) {
  const double variance = terms.targets.variance(context, terms.target);
  return variance > 0 ? 1 - terms.mean / variance : terms.mean == 0;
}

// A target that has no deviance makes the mean infinite, so only then are the targets searched.
double deviance_of_mean(Context&, const TermMean& terms) {
  const double power = terms.parameter;
  const auto is_valid = [&](double y) { return has_deviance(y, power); };
  if (std::isinf(terms.mean) && !std::ranges::all_of(terms.targets.of(terms.target), is_valid)) {
    fail("a deviance cannot be computed, because it needs targets ",
         power == 2 ? "above 0." : "of 0 or more.");
  }
  return 2 * terms.mean;
}

std::span<const MetricDescriptor> all_metrics() { return kMetrics; }

std::vector<double> MetricInputs::linked(Context& context) const {
  const size_t count = targets.rows(), width = linked_width(link, outputs);
  const auto raw = host_scores();
  std::vector<double> all(count * width);
  context.for_each_run(count, kTaskRows, 20 * outputs, [&](Range some, size_t) {
    for (size_t row = some.begin; row < some.end; ++row) {
      for (size_t k = 0; k < outputs; ++k) all[row * width + k] = raw[k * count + row];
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
          const auto* ranking = std::get_if<RankingMetric>(&metric.method);
          return ranking ? ranking_metric(context, {*ranking, cutoff, linear}, scored)
                         : mean_over_targets(context, metric, scored);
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
