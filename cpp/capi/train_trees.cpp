// Single trees, and ensembles of them. The defaults are those of the Python estimators.
#include <numeric>

#include "capi/setting_text.hpp"
#include "capi/train.hpp"
#include "ensemble/ensemble.hpp"

namespace sapwood::capi {
namespace {

// Who learns: one tree's family, and how its settings are named among the job's.
struct Learner {
  std::string family;
  std::string prefix;
  bool keeps_class_weights_apart = false;
};

// What a tree learns from. It does the work of SingleTree._lesson in Python.
class TreeLesson {
 public:
  TreeLesson(Job& job, const Learner& learner) : table_(job.training) {
    SingleWorker alone;
    const Rows rows = counted_rows(alone, table_);
    Rows all(table_.rows);
    std::iota(all.begin(), all.end(), 0);
    classes = classes_of(alone, table_, all);
    std::vector<double> class_weights;
    if (take_class_weight(job.settings, learner.prefix + "class_weight", !classes.empty(),
                          recorded))
      class_weights = balancing_weights(alone, table_, classes, rows);
    if (learner.keeps_class_weights_apart || learner.family == "chaid")
      extras.class_weights = std::exchange(class_weights, {});
    lesson_.emplace(alone, table_, rows, classes, class_weights);
    schema = schema_of(alone, lesson_->columns(), learner.family != "cart");
    source_.emplace(lesson_->columns(), schema, CellReader(schema));

    if (learner.family == "cart") {
      extras.monotone = take_monotone(job.settings, learner.prefix + "monotonic_cst",
                                      schema.features.size(), recorded);
      job.settings.try_emplace(learner.prefix + "max_features");
    }
    if (learner.family == "chaid") take_ordinal(job.settings, learner.prefix + "ordinal_features");
    if (learner.family == "id3") require_no_gaps(rows);
  }

  LabelledRows rows() { return {*source_, lesson_->targets()}; }

  Schema schema;
  std::vector<Classes> classes;
  TreeExtras extras;
  Parameters recorded;  // the settings that the core never sees

 private:
  void take_ordinal(Parameters& settings, const std::string& name) {
    const Value value = take(settings, name);
    auto positions = is_none(value) ? std::vector<double>() : parse_list(name, value);
    for (size_t id = 0; is_none(value) && id < table_.columns.size(); ++id) {
      if (const auto& levels = table_.columns[id].levels; levels && levels->ordered)
        positions.push_back(static_cast<double>(id));
    }
    for (const FeatureId id : to_columns(positions, name, schema.features.size())) {
      if (const auto& levels = table_.columns[id].levels; levels && !levels->declared) {
        fail(name, " has column '", schema.features[id].name,
             "', but plain text has no order. Add it as a dictionary whose levels are in order.");
      }
      if (!schema.features[id].levels.empty()) extras.ordinal.push_back(id);
    }
    recorded["ordinal_features"] = listed_columns(extras.ordinal);
  }

  void require_no_gaps(const Rows& rows) const {
    for (size_t id = 0; id < schema.features.size(); ++id) {
      if (const auto gap = first_gap(lesson_->columns().columns[id], rows.size())) {
        fail("column '", schema.name(id), "' is missing in row ", rows[*gap],
             ", and ID3 has no rule for that. Use c45, or give the gaps a category of their own.");
      }
    }
  }

  const sapwood_table& table_;
  std::optional<Lesson> lesson_;
  std::optional<MatchedTable> source_;
};

Model train_tree(Job& job) {
  TreeLesson lesson(job, {job.family, ""});
  Model outline;
  outline.family = job.family;
  outline.settings = std::move(job.settings);
  outline.schema = lesson.schema;
  outline.classes = lesson.classes;
  Model model = TreeFit(job.context, std::move(outline), lesson.rows(), lesson.extras).model();
  model.settings.merge(lesson.recorded);
  job.progress.done = 1;
  job.context.poll();
  return model;
}

// A forest's own settings and its trees' come in one list, and the core takes them apart.
void arrange_forest(Job& job, const std::string& prefix, bool classifies) {
  Parameters& settings = job.settings;
  const bool is_extra = job.family == "extra_trees";
  for (const auto& [name, value] : settings) {
    if (name.starts_with("estimator") || name == "folds" || name == "max_windows" ||
        name == "balanced_subsample") {
      fail("there is no parameter named '", name, "'.");
    }
  }
  settings.try_emplace("max_features", classifies ? Value(std::string("sqrt")) : Value(1.0));
  settings.try_emplace("bootstrap", !is_extra);
  settings.try_emplace("max_samples");
  if (settings["bootstrap"] == Value(false) && !is_none(settings["max_samples"]))
    fail("max_samples needs bootstrap=True. Otherwise every row is taken.");
  if (classifies && settings["class_weight"] == Value(std::string("balanced_subsample"))) {
    settings["class_weight"] = {};
    settings["balanced_subsample"] = true;
  }
  for (const char* name : {"ccp_alpha", "class_weight", "criterion", "max_depth", "max_features",
                           "max_leaf_nodes", "min_impurity_decrease", "min_samples_leaf",
                           "min_samples_split", "min_weight_fraction_leaf", "monotonic_cst"}) {
    if (settings.contains(name)) settings[prefix + name] = take(settings, name);
  }
  settings[prefix + "splitter"] = std::string(is_extra ? "random" : "best");
}

// Returns the settings that only Python acts on, as a model without them records them.
Parameters arrange_ensemble(Job& job, const std::string& prefix) {
  Parameters& settings = job.settings;
  const bool classifies = !job.training.labels.empty();
  if (settings.contains(prefix + "random_state"))
    fail("each tree's seed comes from the ensemble's. Set random_state, and not the estimator's.");
  if (job.family == "adaboost") {
    if (job.training.targets.size() + job.training.labels.size() > 1)
      fail("adaboost learns only one target.");
    if (!settings.contains("estimator"))
      settings.try_emplace(prefix + "max_depth", int64_t{classifies ? 1 : 3});
    settings.try_emplace("n_estimators", int64_t{50});
    return {};
  }
  if (job.family == "bagging") {
    settings.try_emplace("n_estimators", int64_t{10});
    settings.try_emplace("max_samples");
    return {{"oob_score", false}};
  }
  arrange_forest(job, prefix, classifies);
  return {{"oob_score", false}, {"oob_importances", false}};
}

Model train_ensemble(Job& job) {
  const std::string prefix(ensemble::kTreePrefix);
  Parameters unused = arrange_ensemble(job, prefix);
  const auto* named = std::get_if<std::string>(
      &job.settings.try_emplace("estimator", std::string("cart")).first->second);
  TreeLesson lesson(job, {named ? *named : "", prefix, job.family == "adaboost"});
  const ensemble::Settings recipe(job.family, std::move(job.settings), !lesson.classes.empty());
  job.progress.total = recipe.trees;

  Problem problem =
      make_problem(lesson.classes, lesson.rows(), lesson.extras, recipe.learner->min_mean_weight());
  problem.table = rank_table(job.context, lesson.rows().table, lesson.schema,
                             recipe.ranking(lesson.schema.features.size()));
  add_row_major_copy(job.context, problem.table);
  Model model = ensemble::empty_model(problem, recipe);
  ensemble::grow(job.context, problem, recipe, model, [&](size_t trees) {
    job.progress.done += trees;
    job.context.poll();
  });
  model.settings.merge(lesson.recorded);
  model.settings.merge(unused);
  return model;
}

}  // namespace

Model train_trees(Job job) {
  const bool is_single =
      job.family == "id3" || job.family == "c45" || job.family == "cart" || job.family == "chaid";
  return is_single ? train_tree(job) : train_ensemble(job);
}

}  // namespace sapwood::capi
