#include "base/cpu_count.hpp"
#include "capi/agreement.hpp"
#include "capi/model.hpp"
#include "capi/training_set.hpp"
#include "train/families.hpp"
#include "train/setting_text.hpp"

using namespace sapwood;
using namespace sapwood::capi;

namespace {

void refuse_python_settings(const Parameters& settings) {
  for (const char* name : {"device", "max_time", "oob_importances", "oob_score", "verbose"}) {
    if (settings.contains(name)) fail(name, " can be set only in Python.");
  }
  if (settings.contains("categorical_features"))
    fail("categorical_features is not a setting here. See sapwood_table_set_kind.");
  if (settings.contains("warm_start"))
    fail("warm_start is not a setting here. See sapwood_settings_set_warm_start.");
}

// Where Python would warn that one of these has no effect, C refuses it.
void refuse_unused_settings(const train::Job& job) {
  const Parameters in_force =
      train::find_family(job.family).check(job.settings, train::goal_of(job.training));
  if (job.settings.contains("quantile") && !in_force.contains("quantile"))
    fail("quantile needs loss='quantile', or another loss that has a level.");
  const bool scans = job.family != "deep_forest" || job.settings.contains("windows");
  for (const char* name : {"stride", "pooling", "input_shape"}) {
    if (job.settings.contains(name) && !scans) fail(name, " needs windows.");
  }
}

size_t take_threads(Parameters& settings) {
  const Value n_jobs = train::take(settings, "n_jobs");
  if (train::is_none(n_jobs)) return usable_cores();
  const auto most = static_cast<int64_t>(kMaxThreads);
  ParameterReader in({{"n_jobs", n_jobs}});
  return thread_count(
      std::get<int64_t>(in.read({"n_jobs", {}, {.integers = Integers{-most, most}}, kInternal})));
}

Model train_model(Communicator& workers, const sapwood_settings& settings,
                  const sapwood_table& training, const sapwood_table* validation) {
  refuse_python_settings(settings.values);
  require_agreement(workers, settings, training, validation);
  train::Job job{settings.family, settings.values,
                 to_training_set(workers, training, "the training table")};
  add_groups_and_time(workers, training, job.training);
  if (validation) job.validation = to_training_set(workers, *validation, "the validation table");
  job.earlier = settings.earlier;
  const size_t threads = take_threads(job.settings);
  refuse_unused_settings(job);

  size_t done = 0, total = 1;
  const auto poll = [&] {
    if (settings.progress && settings.progress(settings.user, done, total)) throw Cancelled();
  };
  job.progress = [&](const train::Progress& progress) {
    if (!progress.is_trial) done = progress.done, total = progress.total;
    poll();
  };
  Context context(
      {.threads = threads, .communicator = workers.size() > 1 ? &workers : nullptr, .poll = poll});
  const std::unique_ptr<train::Fit> fit = train::start_fit(context, std::move(job));
  fit->run();
  return fit->take_model();
}

}  // namespace

sapwood_status sapwood_train(const sapwood_settings* settings, const sapwood_table* training,
                             const sapwood_table* validation, const sapwood_model** model) {
  if (model) *model = nullptr;
  return guarded([&] {
    Workers workers(given(settings, "settings").workers);
    std::unique_ptr<const sapwood_model> trained;
    workers.together([&] {
      given(model, "the place for the result");  // here, so that the others hear of it
      trained = std::make_unique<sapwood_model>(
          freeze(train_model(workers, *settings, given(training, "training"), validation)));
    });
    *model = trained.release();
  });
}
