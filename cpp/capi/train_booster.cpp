// Gradient boosting. It follows src/sapwood/ensemble/_boosting_plan.py, with no trials.
#include <algorithm>
#include <numeric>

#include "capi/model.hpp"
#include "capi/setting_text.hpp"
#include "capi/train.hpp"
#include "learn/booster.hpp"
#include "learn/hold_out.hpp"
#include "table/empty_columns.hpp"

namespace sapwood::capi {
namespace {

constexpr int64_t kRoundsUnderEarlyStopping = 1000;

// Each "auto" that Python's trials would pick takes its plain value.
void settle_automatic(Parameters& settings) {
  for (const char* name :
       {"n_estimators", "learning_rate", "min_samples_leaf", "l2_regularization", "split_noise",
        "leaf_smoothing", "category_statistics", "max_features", "max_features_per_level"}) {
    if (settings.contains(name) && settings[name] == Value(std::string("auto")))
      settings.erase(name);
  }
  if (settings.contains("early_stopping") && settings["early_stopping"] == Value(true))
    settings.try_emplace("n_estimators", kRoundsUnderEarlyStopping);
}

std::vector<double> take_quantiles(Parameters& settings, Parameters& recorded) {
  const auto* name =
      settings.contains("loss") ? std::get_if<std::string>(&settings["loss"]) : nullptr;
  const LossDescriptor* loss = name ? find_loss(*name, LossTask::kRegression) : nullptr;
  if (!loss || !loss->uses("quantile")) {
    if (settings.contains("quantile")) fail("quantile needs loss='quantile'.");
    return {};
  }
  settings.try_emplace("quantile", 0.5);
  const Value value = take(settings, "quantile");
  const bool is_list = std::holds_alternative<std::string>(value);
  const auto* one = std::get_if<double>(&value);
  const auto shares = is_list ? parse_list("quantile", value) : std::vector{one ? *one : kNaN};
  bool rises = !shares.empty() && shares.back() < 1;
  for (double below = 0; const double share : shares) rises &= std::exchange(below, share) < share;
  if (!rises) fail("quantile must be a number between 0 and 1, or a rising list of them.");
  recorded["quantile"] = is_list ? listed(shares, spelt) : spelt(shares[0]);
  return shares;
}

// As in scikit-learn, the columns that no group lists make one more.
void take_interactions(Parameters& settings, size_t columns, BoostExtras& extras,
                       Parameters& recorded) {
  const char* const name = "interaction_cst";
  const Value value = take(settings, name);
  if (is_none(value)) return;
  for (const auto& [word, most] : {std::pair("no_interactions", 1u), std::pair("pairwise", 2u)}) {
    if (value != Value(std::string(word))) continue;
    extras.most_interacting = most;
    recorded[name] = text("\"", word, "\"");
    return;
  }
  std::vector<uint8_t> is_listed(columns);
  for (const std::vector<double>& group : parse_lists(name, value)) {
    if (group.empty()) continue;
    for (const FeatureId id : extras.interactions.emplace_back(to_columns(group, name, columns)))
      is_listed[id] = true;
  }
  std::vector<FeatureId> rest;
  for (FeatureId id = 0; id < columns; ++id) {
    if (!is_listed[id]) rest.push_back(id);
  }
  if (!rest.empty()) extras.interactions.push_back(std::move(rest));
  recorded[name] = listed(extras.interactions, listed_columns);
}

// Several columns of labels are each a yes or a no.
std::vector<Classes> booster_classes(Communicator& workers, const sapwood_table& table,
                                     const Rows& counted) {
  std::vector<Classes> classes = classes_of(workers, table, counted);
  for (size_t t = 0; t < classes.size() && classes.size() > 1; ++t) {
    const auto is_flag = [](const std::string& label) { return label == "0" || label == "1"; };
    if (table.labels[t].levels || !std::ranges::all_of(classes[t].labels, is_flag))
      fail("with several columns of labels, each must hold the integers 0 and 1. Column ", t,
           " does not.");
    classes[t].labels = {"0", "1"};
  }
  return classes;
}

void require_alike(const sapwood_table& training, const sapwood_table& validation) {
  const auto parts = [](const sapwood_table& x) {
    return std::tuple(x.targets.size(), x.labels.size(), x.has_queries, x.offsets_per_row);
  };
  if (parts(training) != parts(validation))
    fail(
        "the validation table must have targets, labels, queries and offsets as the training one "
        "has.");
}

// For each of the rows, whether it is held out: whole queries are, or else a share of each class.
std::vector<uint8_t> hold_out_marks(Communicator& workers, const sapwood_table& table,
                                    std::span<const Classes> classes, const BoostSettings& settings,
                                    const Rows& rows) {
  const auto choose = [&](Communicator& among, const std::vector<double>& units, size_t strata) {
    return choose_hold_out(among, units, strata, settings.validation_fraction, settings.seed);
  };
  if (classes.size() == 1)
    return choose(workers, targets_of(table, classes, rows), classes[0].labels.size());
  if (!table.has_queries) return choose(workers, std::vector<double>(rows.size()), 0);

  // A query may span workers, so each of them makes the whole choice.
  const std::vector<uint32_t> queries = queries_of(workers, table, rows);
  int64_t count = queries.empty() ? 0 : int64_t{std::ranges::max(queries)} + 1;
  workers.allreduce_max({&count, 1});
  SingleWorker alone;
  const auto by_query = choose(alone, std::vector<double>(static_cast<size_t>(count)), 0);
  std::vector<uint8_t> marks;
  for (const uint32_t query : queries) marks.push_back(by_query[query]);
  return marks;
}

// Moves the marked ones out of `rows`.
Rows take_marked(Rows& rows, std::span<const uint8_t> marks) {
  Rows kept, taken;
  for (size_t i = 0; i < rows.size(); ++i) (marks[i] ? taken : kept).push_back(rows[i]);
  rows = std::move(kept);
  return taken;
}

}  // namespace

Model train_booster(Job job, const sapwood_table* validation) {
  const sapwood_table& table = job.training;
  Communicator& workers = job.context.communicator();
  const bool ranks = table.has_queries;
  if (ranks && table.targets.size() != 1) fail("queries need one target, and no labels.");
  if (validation) require_alike(table, *validation);
  Rows rows = counted_rows(workers, table);
  const std::vector<Classes> classes = booster_classes(workers, table, rows);

  Parameters recorded;
  if (table.offsets_per_row > 0) recorded[kOffsetSetting] = true;
  settle_automatic(job.settings);
  const size_t width = table.columns.size();
  BoostExtras extras{take_quantiles(job.settings, recorded),
                     take_monotone(job.settings, "monotonic_cst", width, recorded)};
  take_interactions(job.settings, width, extras, recorded);
  const auto class_weights =
      take_class_weight(job.settings, "class_weight", !classes.empty(), recorded)
          ? balancing_weights(workers, table, classes, rows)
          : std::vector<double>();
  const Goal goal{classes.empty() ? 0 : classes[0].labels.size(),
                  table.targets.size() + table.labels.size(), ranks};
  BoostSettings settings = read_boost_settings(std::move(job.settings), goal, std::move(extras));
  job.progress.total = settings.rounds;

  std::optional<Lesson> check;
  if (validation) {
    check.emplace(workers, *validation, counted_rows(workers, *validation), classes, class_weights);
  } else if (settings.early_stopping) {
    const auto marks = hold_out_marks(workers, table, classes, settings, rows);
    check.emplace(workers, table, take_marked(rows, marks), classes, class_weights);
  }
  const Lesson lesson(workers, table, rows, classes, class_weights);
  const Schema schema = schema_of(workers, lesson.columns(), false);
  MatchedTable learnt(lesson.columns(), schema, CellReader(schema));
  learnt.share_forms(workers);

  const auto rows_of = [](const Lesson& some, MatchedTable& source) {
    BoostRows given{{}, some.targets(), some.extras()};
    given.features.source = &source;
    return given;
  };
  BoostData data{binning_for(job.context, settings, learnt, schema, nullptr, nullptr), classes,
                 rows_of(lesson, learnt)};
  std::optional<MatchedTable> held;
  if (check) {
    const CellReader reader(schema, empty_columns(data.binning->schema));
    held.emplace(check->columns(), schema, reader).share_forms(workers);
    data.validation = rows_of(*check, *held);
  }
  Booster booster(job.context, std::move(settings), std::move(data));
  while (!booster.finished()) {
    booster.step();
    ++job.progress.done;
    job.context.poll();
  }
  Model model = booster.model();
  model.settings.merge(recorded);
  return model;
}

}  // namespace sapwood::capi
