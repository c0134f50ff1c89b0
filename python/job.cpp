#include "job.hpp"

#include "serve/predictor.hpp"
#include "training_set.hpp"

namespace sapwood::python {
namespace {

// A sapwood.compiled._BoundLoss. It runs without the lock, and takes that only to raise.
CustomLoss to_compiled_loss(py::handle bound) {
  using Entry = int (*)(PyObject*, const double*, size_t, double*, double*);
  const auto entry = reinterpret_cast<Entry>(bound.attr("entry").cast<py::capsule>().get_pointer());
  return [=](std::span<const double> scores, std::span<double> g, std::span<double> h) {
    if (entry(bound.ptr(), scores.data(), scores.size(), g.data(), h.data()) != -1) return;
    const Locked locked;
    throw py::error_already_set();
  };
}

CustomLoss to_loss(py::handle function) {
  if (!PyCallable_Check(function.ptr()) && py::hasattr(function, "entry"))
    return to_compiled_loss(function);
  return [function](std::span<const double> scores, std::span<double> g, std::span<double> h) {
    const Locked locked;
    const auto [gradients, hessians] =
        call(function, array_of(scores)).cast<std::pair<Contiguous<double>, Contiguous<double>>>();
    if (span_of(gradients).size() != g.size() || span_of(hessians).size() != h.size())
      fail("the loss gave the wrong shapes.");
    std::ranges::copy(span_of(gradients), g.begin());
    std::ranges::copy(span_of(hessians), h.begin());
  };
}

Metric to_metric(std::string name, bool higher_is_better, py::handle function) {
  return {std::move(name), higher_is_better,
          [function](Context& context, const MetricInputs& scored) {
            const std::vector<double> predictions = scored.linked(context);
            const Locked locked;
            const bool validates = scored.rows == RowSet::kValidation;
            return call(function, array_of(predictions), validates).cast<double>();
          }};
}

// `bind` gives the caller's loss, or None, and the name, direction and function of each metric.
train::AddCustomFunctions to_custom_functions(py::handle bind, py::list& owners) {
  return [bind, &owners](const train::CodedTargets& training, const train::CodedTargets* validation,
                         std::span<const Classes> classes, BoostExtras& extras) {
    using MetricFields = std::tuple<std::string, bool, py::object>;
    const Locked locked;
    const py::object functions = call(bind, to_python(training),
                                      validation ? py::object(to_python(*validation)) : py::none(),
                                      classes.empty() ? 0 : classes[0].labels.size());
    owners.append(functions);
    const auto [loss, metrics] = functions.cast<std::pair<py::object, std::vector<MetricFields>>>();
    if (!loss.is_none()) extras.loss = to_loss(loss);
    for (const auto& [name, higher_is_better, function] : metrics)
      extras.metrics.push_back(to_metric(name, higher_is_better, function));
  };
}

}  // namespace

PythonJob::PythonJob(const py::object& described)
    : workers_(described.attr("training").attr("table").attr("workers")),
      tree_workers_(described.attr("tree_workers")),
      context_(context_options(described.attr("n_jobs").cast<std::optional<int64_t>>(), &workers_)),
      job_{described.attr("family").cast<std::string>(),
           described.attr("settings").cast<Parameters>(),
           to_training_set(context_, described.attr("training"), owners_)},
      findings_(described.attr("findings").cast<Parameters>()) {
  owners_.append(described);
  const auto given = [&](const char* name) -> py::handle {
    const py::handle value = py::object(described.attr(name));  // which `described` keeps alive
    return value.is_none() ? py::handle() : value;
  };
  if (given("validation"))
    job_.validation = to_training_set(context_, described.attr("validation"), owners_);
  if (given("earlier")) job_.earlier = given("earlier").cast<const Predictor&>().frozen();
  job_.class_weights = described.attr("class_weights").cast<decltype(job_.class_weights)>();
  job_.warn = [warn = given("warn")](const std::string& message) {
    const Locked locked;
    call(warn, message);
  };
  if (const py::handle report = given("progress")) {
    job_.progress = [report](const train::Progress& progress) {
      const Locked locked;
      call(report, progress.done, progress.total, progress.metrics, progress.is_trial);
    };
  }
  job_.device = described.attr("device").cast<Device*>();
  job_.max_seconds = described.attr("max_seconds").cast<double>();
  if (const py::handle bind = given("custom_functions"))
    job_.add_custom = to_custom_functions(bind, owners_);
  const auto copy = [](const Contiguous<RowId>& rows) {
    return std::vector(rows.data(), rows.data() + rows.size());
  };
  for (const py::handle fold : described.attr("folds")) {
    const auto [training, held_out] = fold.cast<std::pair<Contiguous<RowId>, Contiguous<RowId>>>();
    job_.folds.push_back({copy(training), copy(held_out)});
  }
  job_.tree_workers = &tree_workers_;
  job_.transforms = described.attr("transforms").cast<bool>();
}

Model PythonJob::with_findings(Model model) const {
  model.findings.insert(findings_.begin(), findings_.end());
  return model;
}

}  // namespace sapwood::python
