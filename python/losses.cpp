// The loss descriptors and the built-in metrics, for sapwood._losses.
#include "base/error.hpp"
#include "interpreter.hpp"
#include "learn/metrics.hpp"

namespace sapwood::python {
namespace {

using namespace py::literals;
using Doubles = Contiguous<double>;

py::list describe_losses() {
  py::list all;
  for (const LossDescriptor& loss : all_losses()) {
    const char* task = loss.task == LossTask::kRegression ? "regression"
                       : loss.task == LossTask::kRanking  ? "ranking"
                                                          : "classification";
    all.append(py::dict(
        "name"_a = loss.name, "summary"_a = loss.summary, "task"_a = task,
        "parameter"_a = loss.parameter.name, "has_log_link"_a = loss.link == Link::kExponential,
        "has_curvature"_a = loss.hessian != Hessian::kZero,
        "refits_leaves"_a = loss.refits_leaves(), "default_metric"_a = loss.default_metric,
        "sensitive_to_outliers"_a = loss.sensitive_to_outliers));
  }
  return all;
}

py::dict describe_metrics() {
  py::dict all;
  for (const MetricDescriptor& metric : all_metrics()) {
    const char* task = metric.scope == MetricScope::kOwnLoss      ? ""
                       : metric.scope == MetricScope::kRegression ? "regression"
                       : metric.scope == MetricScope::kRanking    ? "ranking"
                                                                  : "classification";
    all[py::cast(metric.name)] = py::make_tuple(metric.title, metric.higher_is_better, task,
                                                metric.scope == MetricScope::kBinary);
  }
  return all;
}

// Some rows' targets, against which predictions are scored. `y` is by row and target.
class Evaluator {
 public:
  Evaluator(const std::string& loss, std::vector<double> parameters, bool linear_gain,
            size_t classes, Doubles y, Doubles weights, Contiguous<uint32_t> queries,
            std::optional<int64_t> n_jobs)
      : y_(std::move(y)),
        weights_(std::move(weights)),
        queries_(std::move(queries)),
        context_(context_options(n_jobs)),
        loss_{.goal = {classes, static_cast<size_t>(y_.shape(1)), queries_.size() > 0},
              .descriptor = find_loss(loss, task_of(loss_.goal)),
              .parameters = std::move(parameters),
              .linear_gain = linear_gain},
        targets_(context_, {span_of(y_), span_of(weights_)}, y_.shape(0), loss_.goal,
                 {.queries = span_of(queries_)}) {
    if (!loss_.descriptor) loss_.descriptor = &custom_loss(task_of(loss_.goal));
  }

  // `predictions` is by output and row. A classifier's are the probabilities of its classes.
  double metric(const std::string& name, const Doubles& predictions) {
    const size_t outputs = loss_.goal.classes > 0 ? loss_.goal.classes : loss_.outputs();
    if (span_of(predictions).size() != outputs * targets_.rows())
      fail("the predictions do not match the targets' ", targets_.rows(), " rows.");
    std::vector<double> parameters = loss_.parameters;
    parameters.resize(outputs, parameters.at(0));
    const Unlocked unlocked;
    return find_metric(name, loss_)
        .evaluate(context_, {Link::kIdentity, outputs, span_of(predictions), targets_, parameters});
  }

  std::vector<double> base_scores() {
    const Unlocked unlocked;
    return make_objective(context_, targets_, loss_).base_scores;
  }

 private:
  Doubles y_, weights_;
  Contiguous<uint32_t> queries_;
  Context context_;
  LossSettings loss_;
  Targets targets_;
};

}  // namespace

void bind_losses(py::module_& module) {
  module.def("losses", describe_losses);
  module.def("metrics", describe_metrics);
  py::class_<Evaluator>(module, "Evaluator")
      .def(py::init<std::string, std::vector<double>, bool, size_t, Doubles, Doubles,
                    Contiguous<uint32_t>, std::optional<int64_t>>())
      .def("metric", &Evaluator::metric)
      .def("base_scores", &Evaluator::base_scores);
}

}  // namespace sapwood::python
