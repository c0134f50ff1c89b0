// The training layer's fits, for sapwood._training.
#include "classic/cost_complexity.hpp"
#include "ensemble/bags.hpp"
#include "job.hpp"
#include "model/file.hpp"
#include "serve/predictor.hpp"
#include "tables.hpp"
#include "train/boosting.hpp"
#include "train/ensemble_hold_out.hpp"
#include "train/families.hpp"
#include "train/list_settings.hpp"
#include "train/related_rows.hpp"
#include "train/scanner.hpp"
#include "train/single_tree.hpp"
#include "training_set.hpp"

namespace sapwood::python {
namespace {

std::unique_ptr<Predictor> predictor_of(Model model) {
  return std::make_unique<Predictor>(freeze(std::move(model)));
}

// A fit, with the job that it borrows from. It is started without the interpreter's lock.
template <class Fit>
struct Running {
  template <class Start>
  Running(const py::object& described, const Start& start) : job(described) {
    const Unlocked unlocked;
    fit = start(job.context(), job.take());
  }

  PythonJob job;
  std::unique_ptr<Fit> fit;
};

// The array takes over the values, which may be large.
template <class T>
Contiguous<T> move_to_array(std::vector<T>& values) {
  auto* owned = new std::vector<T>(std::move(values));
  const py::capsule owner(owned, [](void* vector) { delete static_cast<std::vector<T>*>(vector); });
  return Contiguous<T>(std::ssize(*owned), owned->data(), owner);
}

void bind_fit(py::module_& module) {
  using Self = Running<train::Fit>;
  py::class_<Self>(module, "Fit")
      .def(py::init([](const py::object& job) { return new Self(job, train::start_fit); }))
      .def(
          "run", [](Self& self) { self.fit->run(); }, py::call_guard<Unlocked>())
      .def("has_model", [](Self& self) { return self.fit->has_model(); })
      .def("take_model",
           [](Self& self, History more_history) {
             const Unlocked unlocked;
             Model model = self.job.with_findings(self.fit->take_model());
             model.history.merge(more_history);
             return predictor_of(std::move(model));
           })
      .def("kept_rows", [](Self& self) { return to_python(self.fit->outputs.rows); })
      .def("classes", [](Self& self) { return fields_of(self.fit->outputs.classes); })
      .def("targets", [](Self& self) { return array_of(self.fit->outputs.targets); })
      .def("take_draw_rates",
           [](Self& self) { return move_to_array(self.fit->outputs.draw_rates); })
      .def("take_draw_groups",
           [](Self& self) { return move_to_array(self.fit->outputs.draw_groups); })
      .def("take_out_of_bag",
           [](Self& self) { return move_to_array(self.fit->outputs.out_of_bag); })
      .def("take_features", [](Self& self) { return move_to_array(self.fit->outputs.features); });
}

void bind_boosting_fit(py::module_& module) {
  using Self = Running<train::BoostingFit>;
  py::class_<Self>(module, "BoostingFit")
      .def(py::init([](const py::object& described, const std::optional<std::string>& tuning,
                       const Predictor* resumed) {
        return new Self(described, [&](Context& context, train::Job job) {
          return std::make_unique<train::BoostingFit>(
              context, std::move(job),
              tuning ? std::optional(train::tuning_from_bytes(*tuning)) : std::nullopt,
              resumed ? &resumed->model() : nullptr);
        });
      }))
      .def(
          "step", [](Self& self) { self.fit->booster().step(); }, py::call_guard<Unlocked>())
      .def("finished", [](Self& self) { return self.fit->booster().finished(); })
      .def("rounds", [](Self& self) { return self.fit->booster().settings().rounds; })
      .def("rounds_done", [](Self& self) { return self.fit->booster().rounds_done(); })
      .def("metrics", [](Self& self) { return self.fit->booster().metrics(); })
      .def("tuning", [](Self& self) { return py::bytes(to_bytes(self.fit->tuning())); })
      .def("model", [](Self& self, bool is_final) {
        const Unlocked unlocked;
        return predictor_of(self.job.with_findings(self.fit->model(is_final)));
      });
}

void bind_cross_validation(py::module_& module) {
  using Self = Running<train::BoostingCrossValidation>;
  using Masks = std::vector<std::tuple<py::object, py::object, std::vector<double>>>;
  py::class_<Self>(module, "CrossValidation")
      .def(py::init([](const py::object& described, Masks masks) {
        std::vector<train::Validation> folds;
        for (auto& [training, held_out, counts] : masks) {
          folds.emplace_back(
              train::FoldMask{to_mask(training), to_mask(held_out), std::move(counts)});
        }
        return new Self(described, [&](Context& context, train::Job job) {
          return std::make_unique<train::BoostingCrossValidation>(context, std::move(job), folds);
        });
      }))
      .def(
          "step", [](Self& self) { self.fit->folds().step(); }, py::call_guard<Unlocked>())
      .def("finished", [](Self& self) { return self.fit->folds().finished(); })
      .def("rounds",
           [](Self& self) { return self.fit->folds().runs()[0].booster().settings().rounds; })
      .def("rounds_done", [](Self& self) { return self.fit->folds().rounds_done(); })
      .def("best_round", [](Self& self) { return self.fit->folds().best_round(); })
      .def("metrics", [](Self& self) { return self.fit->folds().metrics(); })
      .def("model", [](Self& self, size_t fold) {
        const Unlocked unlocked;
        return predictor_of(self.job.with_findings(self.fit->model(fold)));
      });
}

// The search for related rows must see the dates and the text as a fit does.
train::InputTransforms widen_for_search(Context& context, train::TrainingSet& set,
                                        Parameters settings) {
  if (!set.table || set.groups || set.time || set.queries) return {};
  return {context,
          set,
          {.settings = train::take_transform_settings(settings, true), .for_one_tree = true}};
}

// Folds for scoring a whole fit, each with the fields of a FoldMask, and whether they go by groups
// and by time. Independent rows get none. With no `fraction`, the folds take equal shares.
py::tuple related_folds(const py::object& described, size_t count, std::optional<double> fraction,
                        uint64_t seed) {
  constexpr double kLatestShare = 0.6;  // which the folds share, so that each has a past to learn
  PythonJob held(described);
  train::Job job = held.take();
  Context& context = held.context();
  std::vector<train::FoldMask> folds;
  train::InputTransforms transforms;
  train::TrainingSet set = std::move(job.training);
  {
    const Unlocked unlocked;
    transforms = widen_for_search(context, set, job.settings);
    Parameters unused;
    const train::RowMask rows = train::weighted_rows(context.communicator(), set);
    set = with_related_rows(context, std::move(set), rows, seed, unused, job.device);
    const double share = fraction.value_or((set.time ? kLatestShare : 1) / double(count));
    folds = validation_folds(context, set, rows, {share, count, seed});
  }
  py::list all;
  for (const auto& [training, held_out, counts] : folds) {
    if (set.groups || set.time || !counts.empty())
      all.append(py::make_tuple(to_python(training), to_python(held_out), array_of(counts)));
  }
  return py::make_tuple(all, set.groups.has_value(), set.time.has_value());
}

// `task` is "classification", "regression" or "ranking".
Goal goal_of_task(const std::string& task) {
  return {task == "classification" ? 2u : 0u, 1, task == "ranking"};
}

Parameters check_settings(const std::string& family, const std::string& task, Parameters given) {
  return train::find_family(family).check(std::move(given), goal_of_task(task));
}

// Each has the fields of sapwood._docstrings.Declaration.
py::list declared_parameters(const std::string& family, const std::string& task) {
  py::list all;
  for (const auto& [name, fallback, accepted, doc] :
       train::find_family(family).parameters(goal_of_task(task))) {
    py::object integers = py::none(), reals = py::none();
    if (const auto& range = accepted.integers) integers = py::make_tuple(range->least, range->most);
    if (const auto& x = accepted.reals)
      reals = py::make_tuple(x->low, x->high, x->open_low, x->open_high);
    const bool is_auto = fallback.kind != Default::kFixed,
               is_tuned = fallback.kind == Default::kTuned;
    all.append(py::make_tuple(name, doc.text, is_auto ? Value("auto") : fallback.value, is_tuned,
                              fallback.value, accepted.flags, integers, reals, accepted.words,
                              accepted.lists, accepted.none));
  }
  return all;
}

Parameters record_constraints(Parameters given, size_t columns) {
  Parameters recorded;
  BoostExtras unused;
  train::take_monotone(given, "", columns, recorded);
  train::take_interactions(given, columns, unused, recorded);
  return recorded;
}

// The rows that have weight, and their targets, for scoring a model that has these classes.
py::tuple code_targets(const py::object& described, ClassFields classes) {
  PythonJob held(described);
  train::Job job = held.take();
  SingleWorker single;
  Parameters unused;
  const train::TrainingSet set =
      train::ClassWeighting(job, "", unused).weights(single, job.training).apply(job.training);
  const train::RowMask rows = train::weighted_rows(single, set);
  return py::make_tuple(to_python(rows),
                        to_python(train::code_targets(set, rows, to_classes(std::move(classes)))));
}

std::unique_ptr<Predictor> candidate_splits(const py::object& described,
                                            const Contiguous<double>& shares) {
  PythonJob job(described);
  const train::SharedArray<double> borrowed(span_of(shares));
  const Unlocked unlocked;
  return predictor_of(train::candidate_splits(job.context(), job.take(), borrowed));
}

// The job's `earlier` model, calibrated on its training rows.
std::unique_ptr<Predictor> calibrated(const py::object& described,
                                      const Contiguous<double>& predicted) {
  PythonJob held(described);
  const train::Job job = held.take();
  const train::SharedArray<double> borrowed(span_of(predicted));
  const Unlocked unlocked;
  return predictor_of(
      train::calibrated(held.context(), *job.earlier, job.training, borrowed, job.device));
}

py::tuple pruning_path(const Predictor& fitted) {
  const Model& model = fitted.model();
  const bool by_error = model.settings.at("ccp_risk") == Value(std::string("error"));
  const cart::Risk risk = by_error ? cart::Risk::kError : cart::Risk::kImpurity;
  const auto steps = cart::pruning_path(model.trees.at(0), risk, model.classes).steps;
  return py::make_tuple(array_of(steps, &cart::PruningStep::alpha),
                        array_of(steps, &cart::PruningStep::risk));
}

// For a stack: the rows that have weight, folds in their numbering, and the findings. There are no
// folds unless the rows have groups or a time.
py::tuple cross_prediction_folds(const py::object& described, size_t count) {
  PythonJob job(described);
  Context& context = job.context();
  train::RowMask rows;
  std::vector<Fold> folds;
  Parameters findings;
  {
    const Unlocked unlocked;
    train::TrainingSet set = job.take().training;
    const train::InputTransforms transforms = widen_for_search(context, set, {});
    rows = train::weighted_rows(context.communicator(), set);
    set = train::with_related_rows(context, std::move(set), rows, 0, findings);
    if (set.groups || set.time) folds = train::cross_prediction_folds(context, set, rows, count, 0);
    findings["validation"] = validation_name(set, train::ValidationMode::kAuto);
  }
  py::list pairs;
  for (Fold& fold : folds)
    pairs.append(py::make_tuple(move_to_array(fold.training), move_to_array(fold.held_out)));
  return py::make_tuple(to_python(rows), pairs, findings);
}

void bind_members(py::module_& module) {
  module.def("ensemble_member", [](const Predictor& whole, size_t index) {
    return predictor_of(train::ensemble_member(whole.model(), index));
  });
  module.def("drawn_rows", [](const Predictor& whole, size_t tree, size_t rows,
                              const Contiguous<double>& rates, const Contiguous<uint32_t>& groups) {
    ensemble::Settings settings = train::settings_of_ensemble(whole.model());
    settings.groups = span_of(groups);
    return array_of(draw_rows(settings, tree, rows, span_of(rates)));
  });
  module.def("drawn_features", [](const Predictor& whole, size_t tree) {
    const ensemble::Settings settings = train::settings_of_ensemble(whole.model());
    return array_of(draw_features(settings, tree, whole.model().schema.features.size()));
  });
  module.def("scanner_feature_names", [](const Predictor& scanner) {
    return train::scanner_feature_names(scanner.model());
  });
}

}  // namespace

void bind_training(py::module_& module) {
  module.attr("BOOSTING_FAMILY") = kBoostingFamily;
  module.attr("ROUNDS_SETTING") = kRoundsSetting;
  module.attr("OFFSET_SETTING") = kOffsetSetting;
  module.attr("AVERAGED_ROUNDS_SETTING") = train::kAveragedRoundsSetting;
  module.def("rounds_of", [](const Predictor& model) { return rounds_of(model.model()); });
  module.def("check_settings", check_settings);
  module.def("declared_parameters", declared_parameters);
  module.def("record_constraints", record_constraints);
  module.def("related_folds", related_folds);
  module.def("code_targets", code_targets);
  module.def("candidate_splits", candidate_splits);
  module.def("calibrated", calibrated);
  module.def("pruning_path", pruning_path);
  module.def("cross_prediction_folds", cross_prediction_folds);
  bind_fit(module);
  bind_boosting_fit(module);
  bind_cross_validation(module);
  bind_members(module);
}

}  // namespace sapwood::python
