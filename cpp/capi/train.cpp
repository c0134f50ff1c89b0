#include "capi/train.hpp"

#include "base/cpu_count.hpp"
#include "capi/agreement.hpp"
#include "capi/model.hpp"
#include "learn/booster.hpp"

using namespace sapwood;
using namespace sapwood::capi;

namespace {

void refuse_python_settings(const Parameters& settings) {
  for (const char* name :
       {"device", "max_time", "oob_importances", "oob_score", "verbose", "warm_start"}) {
    if (settings.contains(name)) fail(name, " can be set only in Python.");
  }
  if (settings.contains("categorical_features"))
    fail("categorical_features is not a setting here. See sapwood_table_set_kind.");
}

size_t take_threads(Parameters& settings) {
  const Value n_jobs = take(settings, "n_jobs");
  if (is_none(n_jobs)) return usable_cores();
  const auto most = static_cast<int64_t>(kMaxThreads);
  return thread_count(ParameterReader({{"n_jobs", n_jobs}}).integer("n_jobs", 0, -most, most));
}

Model train(Communicator& workers, const sapwood_settings& settings, const sapwood_table& training,
            const sapwood_table* validation) {
  const bool boosts = settings.family == kBoostingFamily;
  if (!boosts && workers.size() > 1)
    fail(settings.family, " cannot train across several workers. Only gradient_boosting can.");
  Parameters values = settings.values;
  refuse_python_settings(values);
  if (training.columns.empty()) fail("the training table has no columns.");
  if (training.targets.empty() && training.labels.empty())
    fail("the training table has no target and no labels.");
  if (!boosts && (validation || training.has_queries || training.offsets_per_row > 0))
    fail("only gradient_boosting takes validation rows, queries or offsets.");
  require_agreement(workers, settings, training, validation);

  Progress progress;
  const auto poll = [&] {
    if (settings.progress && settings.progress(settings.user, progress.done, progress.total))
      throw Cancelled();
  };
  Context context({.threads = take_threads(values),
                   .communicator = workers.size() > 1 ? &workers : nullptr,
                   .poll = poll});
  Job job{context, progress, settings.family, std::move(values), training};
  return boosts ? train_booster(std::move(job), validation) : train_trees(std::move(job));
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
          freeze(train(workers, *settings, given(training, "training"), validation)));
    });
    *model = trained.release();
  });
}
