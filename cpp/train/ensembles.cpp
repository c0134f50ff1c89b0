#include "train/ensembles.hpp"

#include "ensemble/bags.hpp"
#include "ensemble/ensemble.hpp"
#include "ensemble/out_of_bag.hpp"
#include "train/calibration.hpp"
#include "train/ensemble_hold_out.hpp"
#include "train/leak_check.hpp"
#include "train/list_settings.hpp"
#include "train/setting_text.hpp"
#include "train/single_tree.hpp"

namespace sapwood::train {
namespace {

const std::string kPrefix(ensemble::kTreePrefix);

// The parameters of CART that a forest takes as its own.
const std::set<std::string> kForestTreeParameters{"ccp_alpha",
                                                  "class_weight",
                                                  "criterion",
                                                  "max_depth",
                                                  "max_features",
                                                  "max_leaf_nodes",
                                                  "min_impurity_decrease",
                                                  "min_samples_leaf",
                                                  "min_samples_split",
                                                  "min_weight_fraction_leaf",
                                                  "monotonic_cst"};

Value default_max_features(bool classifies) { return classifies ? Value("sqrt") : Value(1.0); }

void declare_forest_trees(Goal goal, Declarations& declared) {
  Declarations of_cart;
  single_tree_settings("cart", {}, goal, of_cart);
  for (Declaration& each : of_cart) {
    if (each.name == "max_features") each.fallback = default_max_features(goal.classes > 0);
    if (each.name == "ccp_alpha") each.accepted.words.clear();
    if (each.name == "class_weight") {
      each.accepted.words.push_back("balanced_subsample");
      each.doc =
          "Multiplies the weight of each class's rows, as in a single tree. \"balanced\" gives "
          "every class the same total weight, and \"balanced_subsample\" does so in each tree's "
          "draw as well. A bootstrap draws rows by their weights.";
    }
    if (kForestTreeParameters.contains(each.name)) declared.push_back(std::move(each));
  }
}

// A forest's own settings and its trees' come in one list.
void prefix_tree_settings(Parameters& settings, bool is_extra, bool classifies) {
  for (const auto& [name, value] : settings) {
    const bool is_internal =
        name == "folds" || name == "max_windows" || name == "balanced_subsample";
    if (is_internal || name.starts_with("estimator"))
      fail("there is no parameter named '", name, "'.");
  }
  settings.try_emplace("max_features", default_max_features(classifies));
  if (classifies && is_word(value_of(settings, "class_weight"), "balanced_subsample")) {
    settings["class_weight"] = {};
    settings["balanced_subsample"] = true;
  }
  for (const std::string& name : kForestTreeParameters) {
    if (settings.contains(name)) settings[kPrefix + name] = take(settings, name);
  }
  settings[kPrefix + "splitter"] = std::string(is_extra ? "random" : "best");
}

// An ensemble's settings, divided among those who read them.
struct DividedSettings {
  const TreeFamily* tree;
  Parameters for_data = {};    // which TreeData takes
  Parameters out_of_bag = {};  // the flags that ask for out-of-bag results
  std::optional<ensemble::Settings> settings = {};

  bool wants(const char* name) const { return value_of(out_of_bag, name) == Value(true); }
  bool wants_results() const { return wants("oob_score") || wants("oob_importances"); }
};

bool is_forest(const std::string& family) { return family != "adaboost" && family != "bagging"; }

DividedSettings divide_settings(const std::string& family, Parameters given, bool classifies,
                                Declarations* declared = nullptr) {
  if (given.contains(kPrefix + "random_state"))
    fail("each tree's seed comes from the ensemble's. Set random_state, and not the estimator's.");
  if (family == "adaboost" && !given.contains("estimator"))
    given.try_emplace(kPrefix + "max_depth", int64_t{classifies ? 1 : 3});
  Parameters for_data = take_transform_settings(given, true, declared);
  if (is_forest(family)) prefix_tree_settings(given, family == "extra_trees", classifies);
  ParameterReader in(given, declared);
  DividedSettings divided{&read_tree_family(in, "estimator"), std::move(for_data)};
  if (classifies) divided.for_data.insert(given.extract(kPrefix + "class_weight"));
  divided.for_data.insert(given.extract(text(kPrefix, divided.tree->column_setting)));
  // TreeData also checks the targets against the criterion, so that errors have the caller's rows.
  divided.for_data[kPrefix + "criterion"] = value_of(given, kPrefix + "criterion");
  const auto take_flag = [&](const char* name, Doc doc) {
    divided.out_of_bag[name] = in.flag(name, false, doc);
    given.erase(name);
  };
  if (family != "adaboost") {
    divided.for_data.insert(given.extract(kValidationSetting));
    take_flag("oob_score",
              "Whether to predict each training row with the trees that did not draw it. That "
              "gives `oob_score_`, which is the accuracy or R squared, and "
              "`oob_decision_function_` or `oob_prediction_`.");
  }
  if (is_forest(family)) {
    take_flag("oob_importances",
              "Whether to compute `oob_importances_`, by shuffling each column among the "
              "out-of-bag rows.");
  }
  const ensemble::Settings& settings =
      divided.settings.emplace(family, std::move(given), classifies, declared);
  if (settings.rows.replaces) return divided;
  if (is_forest(family) && !is_none(settings.in_force.at("max_samples")))
    fail("max_samples needs bootstrap=True. Otherwise every row is taken.");
  for (const auto& [name, is_wanted] : divided.out_of_bag) {
    if (is_wanted == Value(true))
      fail(name, " needs bootstrap=True, so that trees leave rows out.");
  }
  return divided;
}

// A warm start keeps the seed, so that the earlier trees' bags do not change.
DividedSettings take_settings(Job& job) {
  if (job.family == "adaboost" && job.training.targets.size() > 1)
    fail("adaboost learns only one target.");
  if (job.earlier) job.settings["random_state"] = value_of(job.earlier->settings, "random_state");
  DividedSettings divided =
      divide_settings(job.family, std::move(job.settings), job.training.classifies());
  job.settings = divided.for_data;
  return divided;
}

void check_warm_start(const Job& job, const ensemble::Settings& settings, const TreeData& data) {
  const Model& earlier = *job.earlier;
  for (const char* name :
       {"estimator", "bootstrap", "max_samples", "max_features", "bootstrap_features"}) {
    const Value before = value_of(earlier.settings, name);
    if (before != value_of(settings.in_force, name))
      fail(name, " was ", shown(before), " in the first fit, and cannot change under warm_start.");
  }
  if (settings.trees < earlier.trees.size()) {
    fail("n_estimators=", settings.trees, " must be larger or equal to the ", earlier.trees.size(),
         " trees that warm_start goes on from.");
  }
  if (settings.trees == earlier.trees.size())
    job.warn("Warm-start fitting without increasing n_estimators adds no trees.");
  Parameters before = earlier.settings, ignored;
  const std::vector<int> kept = take_monotone(before, "", data.schema.input_count(), ignored);
  for (size_t id = 0; id < std::min(data.extras.monotone.size(), data.schema.input_count()); ++id) {
    if (const int sign = data.extras.monotone[id]; sign == 0 || (!kept.empty() && sign == kept[id]))
      continue;
    fail("warm_start cannot add or change monotonic_cst for ",
         column_title(data.schema, id, job.training),
         ": the earlier trees would not obey it. Fit with warm_start=False.");
  }
}

class EnsembleFit final : public Fit {
 public:
  EnsembleFit(Context& context, Job job)
      : context_(context),
        job_(std::move(job)),
        divided_(take_settings(job_)),
        data_(context, job_, *divided_.tree, kPrefix, divided_.settings->boosts),
        hold_out_(context, job_, data_, *divided_.settings, divided_.wants_results()),
        settings_(hold_out_.for_model(*divided_.settings)) {
    if (job_.earlier) check_warm_start(job_, settings_, data_);
    problem_ = problem_of(data_, settings_);
    RankOptions options = settings_.ranking(data_.schema.features.size());
    options.keeps_origins = job_.earlier != nullptr;
    problem_.table = rank_table(context, *data_.source, data_.schema, options);
    add_row_major_copy(context, problem_.table);
    model_ = ensemble::empty_model(problem_, settings_);
    model_.settings.merge(data_.recorded);
    data_.transforms.record(model_.settings);
    if (job_.earlier) continue_from(*job_.earlier);
    outputs.rows = data_.rows;
    outputs.classes = data_.classes;
    outputs.targets = data_.targets.values;
    outputs.draw_groups.assign(settings_.groups.begin(), settings_.groups.end());
    if (!settings_.boosts) outputs.draw_rates = ensemble::Bags(problem_, settings_).rates();
  }

  void run() override {
    Progress progress{model_.trees.size(), hold_out_.all_trees(settings_)};
    grow_trees(context_, job_, problem_, settings_, model_, progress);
    const auto evaluate = [&](const ensemble::Settings& settings, const Model& forest) {
      if (divided_.wants("oob_importances")) {
        model_.history["oob_importances"] =
            ensemble::permutation_importances(context_, problem_, settings, forest);
      }
      if (divided_.wants("oob_score"))
        outputs.out_of_bag = out_of_bag_scores(context_, problem_, settings, forest);
    };
    hold_out_.with_forest(context_, job_, problem_, settings_, model_, progress, evaluate);
    model_.findings.merge(hold_out_.findings);
    if (divided_.wants("oob_score")) score_out_of_bag();
    model_.settings.merge(divided_.out_of_bag);
    model_ = data_.transforms.narrow(std::move(model_));
    model_.findings.merge(find_leak(model_, data_.targets, *data_.source));
  }

  bool has_model() const override {
    return model_.trees.size() > (job_.earlier ? job_.earlier->trees.size() : 0);
  }

  Model take_model() override { return data_.transforms.narrow(std::move(model_)); }

 private:
  void continue_from(const Model& earlier) {
    if (earlier.outputs() != model_.outputs()) {
      fail("y has ", model_.outputs(), " targets, but warm_start goes on from ", earlier.outputs(),
           ".");
    }
    // The bags can be drawn again only if every fit had as many rows, drawn at the same rates.
    const auto bags_of = [](History history) {
      return std::pair(history["rows"], history[ensemble::kRatesHash]);
    };
    if (bags_of(earlier.history) != bags_of(model_.history)) {
      if (divided_.wants_results()) {
        fail(
            "Under warm_start, out-of-bag results need the first fit's rows, drawn by the same "
            "weights and groups.");
      }
      model_.history["rows"].clear();
    }
    model_.trees = earlier.trees;
  }

  void score_out_of_bag() {
    record_scores(outputs.out_of_bag, data_, model_.findings);
    if (problem_.classifies) return;
    const SharedArray<double> predicted{std::span<const double>(outputs.out_of_bag)};
    model_.calibration = data_.transforms.narrow(
        calibrate(context_, {{{hold_out_.set(), data_.rows, predicted}},
                             binning_for_scale(context_, *data_.source, model_.schema)}));
  }

  Context& context_;
  Job job_;
  DividedSettings divided_;
  TreeData data_;
  EnsembleHoldOut hold_out_;
  const ensemble::Settings settings_;
  Problem problem_;
  Model model_;
};

}  // namespace

Parameters ensemble_settings(const std::string& family, Parameters given, Goal goal,
                             Declarations& declared) {
  DividedSettings divided = divide_settings(family, std::move(given), goal.classes > 0, &declared);
  if (is_forest(family)) declare_forest_trees(goal, declared);
  divided.out_of_bag.merge(divided.settings->in_force);
  return divided.out_of_bag;
}

std::unique_ptr<Fit> start_ensemble(Context& context, Job job) {
  return std::make_unique<EnsembleFit>(context, std::move(job));
}

// A model records more settings than ensemble::Settings reads.
ensemble::Settings settings_of_ensemble(const Model& model) {
  const std::set<std::string> names{
      "n_estimators", "random_state",  "estimator", "bootstrap",
      "max_samples",  "max_bins",      "voting",    "bootstrap_features",
      "max_features", "learning_rate", "loss"};
  Parameters settings = model.settings;
  std::erase_if(settings, [&](const auto& each) {
    return !names.contains(each.first) && !each.first.starts_with(kPrefix);
  });
  return {model.family, std::move(settings), !model.classes.empty()};
}

Model ensemble_member(const Model& whole, size_t index) {
  const ensemble::Settings settings = settings_of_ensemble(whole);
  Model model = ensemble::member(whole, settings, index);
  for (const char* name : kTreeDataSettings) {
    if (whole.settings.contains(name)) model.settings[name] = whole.settings.at(name);
  }
  const size_t width = whole.schema.features.size();
  const std::vector<FeatureId> features = ensemble::draw_features(settings, index, width);
  const std::vector<int> signs = take_monotone(model.settings, "", width, model.settings);
  if (!signs.empty()) {
    model.settings["monotonic_cst"] =
        format_list(features, [&](FeatureId id) { return text(signs[id]); });
  }
  const auto places_of = [&](const char* name) {
    const std::set<size_t> listed = listed_columns(whole.settings, name, width);
    std::vector<FeatureId> places;
    for (FeatureId place = 0; place < features.size(); ++place) {
      if (listed.contains(features[place])) places.push_back(place);
    }
    return places;
  };
  if (!is_none(take(model.settings, "ordinal_features")))
    model.settings["ordinal_features"] = format_integers(places_of("ordinal_features"));
  for (const char* name : kTransformSettings) {
    if (tree_family(model.family).takes_numbers) model.settings[name] = listing(places_of(name));
  }
  return model;
}

Problem problem_of(const TreeData& data, const ensemble::Settings& settings) {
  return make_problem(data.classes, data.labelled_rows(), data.extras,
                      settings.learner->min_mean_weight());
}

void grow_trees(Context& context, const Job& job, const Problem& problem,
                const ensemble::Settings& settings, Model& model, Progress& progress) {
  SingleWorker single;
  Communicator& workers = job.tree_workers ? *job.tree_workers : single;
  ensemble::grow_distributed(context, workers, problem, settings, model, [&](size_t trees) {
    progress.done += trees;
    job.progress(progress);
  });
}

std::vector<double> out_of_bag_scores(Context& context, const Problem& problem,
                                      const ensemble::Settings& settings, const Model& model) {
  std::vector<double> scores(problem.input_rows() * problem.windows.pool_sizes().size() *
                             problem.outputs());
  ensemble::out_of_bag(context, problem, settings, model, scores);
  return scores;
}

}  // namespace sapwood::train
