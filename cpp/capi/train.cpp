#include "capi/train.hpp"

#include "base/cpu_count.hpp"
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

}  // namespace

sapwood_status sapwood_train(const sapwood_settings* settings, const sapwood_table* training,
                             const sapwood_table* validation, const sapwood_model** model) {
  return guarded_new(model, [&] {
    Parameters values = given(settings, "settings").values;
    refuse_python_settings(values);
    if (given(training, "training").columns.empty()) fail("the training table has no columns.");
    if (training->targets.empty() && training->labels.empty())
      fail("the training table has no target and no labels.");
    const bool boosts = settings->family == kBoostingFamily;
    if (!boosts && (validation || !training->queries.empty() || training->offsets_per_row > 0))
      fail("only gradient_boosting takes validation rows, queries or offsets.");

    Progress progress;
    Context context({.threads = take_threads(values), .poll = [&] {
                       if (settings->progress &&
                           settings->progress(settings->user, progress.done, progress.total))
                         throw Cancelled();
                     }});
    Job job{context, progress, settings->family, std::move(values), *training};
    return new sapwood_model(
        freeze(boosts ? train_booster(std::move(job), validation) : train_trees(std::move(job))));
  });
}
