#include "learn/boost_settings.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "grow/symmetric.hpp"

namespace sapwood {
namespace {

// A limit that the caller gives is the only one. With neither, the policy picks one.
GrowSettings read_growth(ParameterReader& in) {
  const bool by_depth = in.is("grow_policy", "depthwise") || in.is("grow_policy", "symmetric");
  const auto limit_if = [](bool needed, int64_t limit) {
    return tuned(needed ? Value(limit) : Value());
  };
  GrowSettings growth;
  growth.max_depth = in.limit("max_depth", limit_if(by_depth && in.is_auto("max_leaf_nodes"), 6), 1,
                              "The maximum depth of a tree, or None for no limit. A limit that you "
                              "give, here or in `max_leaf_nodes`, is the only one. With neither, "
                              "depth-wise and symmetric trees stop at depth 6.")
                         .value_or(kNoLimit);
  const bool needs_leaves = growth.max_depth == kNoLimit && (!by_depth || in.is_auto("max_depth"));
  growth.max_leaves = in.limit("max_leaf_nodes", limit_if(needs_leaves, 31), 2,
                               "The maximum number of leaves in a tree, or None for no limit. If "
                               "you give `max_depth`, \"auto\" sets no limit.")
                          .value_or(kNoLimit);
  growth.policy = GrowPolicy(
      in.choice("grow_policy", tuned(growth.max_leaves == kNoLimit ? "depthwise" : "leafwise"),
                {"depthwise", "leafwise", "symmetric"},
                "\"depthwise\" splits a level at a time, and \"leafwise\" always splits the leaf "
                "with the largest gain. \"symmetric\" grows oblivious trees, which use one split "
                "for a whole level. \"auto\" is never leaf-wise unless the leaves are limited."));
  growth.min_leaf_rows = int64_t(in.count("min_samples_leaf", tuned(20), {1},
                                          "The minimum number of rows in a leaf, whatever their "
                                          "weights. \"auto\" is lowered for a small table."));
  if (growth.policy == GrowPolicy::kSymmetric &&
      (growth.max_depth > kMostSymmetricLevels || growth.max_leaves != kNoLimit)) {
    fail("grow_policy='symmetric' needs a max_depth of at most ", kMostSymmetricLevels,
         ", and no max_leaf_nodes.");
  }
  return growth;
}

bool read_multi_strategy(ParameterReader& in) {
  return in.choice(
             "multi_strategy", tuned("one_output_per_tree"),
             {"one_output_per_tree", "multi_output_tree"},
             "With several classes, targets or quantiles, whether a round adds a tree for "
             "each, or one tree whose leaves hold a value for each. Such vector leaves make a "
             "round much faster, but need two to four times as many rounds.") == 1;
}

// For a parameter that stays "auto" in the settings.
double real_or(const Value& value, double otherwise) {
  return std::holds_alternative<double>(value) ? std::get<double>(value) : otherwise;
}

// Every regression loss's parameter is read, so that it is checked and recorded, whatever the loss.
void read_regression(ParameterReader& in, const std::vector<double>& quantiles, LossSettings& s) {
  const auto offer = [&](const char* name, std::vector<double> values) {
    if (s.descriptor->uses(name)) s.parameters = std::move(values);
  };
  const double power =
      in.real("tweedie_power", 1.5, {1, 2},
              "The variance power of the Tweedie loss: 1 is Poisson, and 2 is gamma.");
  const Value& delta = in.read({"huber_delta",
                                automatic("auto"),
                                {.reals = kPositive},
                                "The error at which the Huber loss turns from quadratic to linear. "
                                "\"auto\" is twice the targets' median absolute deviation."});
  offer("tweedie_power", {power});
  offer("huber_delta", {real_or(delta, kAutoParameter)});
  offer("quantile", quantiles.empty() ? std::vector{0.5} : quantiles);
  if (s.parameters.size() > 1 && s.goal.targets > 1)
    fail("quantile lists several, so y must have one column.");
}

LossSettings read_loss(ParameterReader& in, Goal goal, const BoostExtras& extras) {
  const LossTask task = task_of(goal);
  std::vector<std::string_view> names;
  for (const LossDescriptor& each : extras.loss ? std::span(&custom_loss(task), 1) : all_losses()) {
    if (each.task == task) names.push_back(each.name);
  }
  const std::string_view name =
      names[in.choice("loss", std::string(names[0]), names, "The loss that is minimized.")];
  const LossDescriptor* loss = extras.loss ? &custom_loss(task) : find_loss(name, task);
  LossSettings s{.goal = goal,
                 .descriptor = loss,
                 .parameters = {loss->parameter.fixed},
                 .custom = extras.loss};
  if (goal.ranks) {
    s.linear_gain =
        in.choice("relevance_gain", "exponential", {"exponential", "linear"},
                  "A row's gain in NDCG: ``2**relevance - 1``, or the relevance itself.") == 1;
    s.max_rank =
        in.limit(
              "max_rank", 30, 1,
              "\"lambdarank\" optimizes the NDCG of this many top positions. None is all of them.")
            .value_or(kNoLimit);
  } else if (goal.classes == 0) {
    read_regression(in, extras.quantiles, s);
  }
  return s;
}

void read_row_sampling(ParameterReader& in, BoostSettings& s) {
  s.sampling = Sampling(in.choice(
      "sampling", "uniform", {"uniform", "goss", "mvs"},
      "How the rows of `subsample` are chosen. Gradient-based one-side sampling (GOSS) and minimal "
      "variance sampling (MVS) prefer large gradients, and reweight the rows that they keep."));
  s.row_fraction =
      in.real("subsample", 1.0, kFraction, "The fraction of the rows that each round learns from.");
  const bool is_goss = s.sampling == Sampling::kGoss;
  const Value& top =
      in.read({"top_fraction",
               is_goss ? automatic(s.row_fraction * 2 / 3) : automatic("auto"),
               {.reals = Bounds{0, 1, false, true}},
               "The fraction of all rows that \"goss\" keeps for their large gradients. It is part "
               "of `subsample`, and \"auto\" is two thirds of that."});
  s.top_fraction = real_or(top, 0);
  if (is_goss && s.top_fraction >= s.row_fraction) {
    fail("top_fraction is ", s.top_fraction,
         ", but it must be below subsample, which includes it.");
  }
  if (s.row_fraction == 1) s.sampling = Sampling::kUniform;
}

void read_column_sampling(ParameterReader& in, BoostSettings& s) {
  const Accepted some{.integers = Integers{1, kLargestInteger}, .reals = kFraction, .none = true};
  s.columns = Portion::of(in.read({"max_features", tuned(1.0), some,
                                   "The columns that each tree may split on: an int is a count, a "
                                   "float is a fraction, and None is all of them."}));
  s.columns_per_level = Portion::of(
      in.read({"max_features_per_level", tuned(1.0), some,
               "The count or fraction of a tree's columns that each level may split on."}));
  s.columns_per_node = Portion::of(
      in.read({"max_features_per_node", 1.0, some,
               "The count or fraction of a level's columns that each node may split on."}));
}

void read_splitting(ParameterReader& in, BoostSettings& s) {
  s.method =
      SplitMethod(in.choice("split_method", "hist", {"hist", "approx", "exact"},
                            "\"hist\" finds splits from histograms of values that are binned once. "
                            "\"approx\" searches `max_bins` quantiles that are weighted by the "
                            "Hessians, and \"exact\" searches all the values."));
  s.proposes_by_node =
      in.choice("proposal", "tree", {"tree", "node"},
                "Whether \"approx\" finds its quantiles once for each tree, or for each node.") ==
      1;
  s.bins = read_bin_options(in);
  s.first_order = in.choice("criterion", "newton", {"newton", "friedman"},
                            "\"newton\" scores splits with gradients and Hessians. \"friedman\" "
                            "shapes each tree by least squares on the gradients alone.") == 1;
  s.category_statistics = in.flag("category_statistics", tuned(false),
                                  "Whether trees may split on target statistics: the counts and "
                                  "mean targets of categories, and of pairs of them.");
  s.trend_interactions = in.flag("trend_interactions", tuned(true),
                                 "Whether a tree may split on a date's raw instant together with "
                                 "other columns. If not, trends and breaks are additive, so that a "
                                 "quirk of the latest weeks is not carried to later rows.");
}

// These two are only recorded here. Their lists come parsed, in BoostExtras.
void read_tuned_lists(ParameterReader& in) {
  in.read({"cross_features",
           tuned(false),
           {.flags = true, .lists = "list"},
           "Arithmetic on pairs of numeric columns, which trees may split on. Each item is "
           "``(column, column, operation)``, with \"difference\", \"ratio\", \"product\", "
           "\"scaled_sum\" or \"scaled_difference\". The table's order of the two counts, and not "
           "yours. "
           "Two columns alone get all five, and a plain "
           "list of columns stands for all their pairs. False is none, and True is \"auto\"."});
  in.read({"blend",
           tuned({}),
           {.lists = "list of dict", .none = true},
           "Makes the model a weighted sum of several boosters, which share the `n_estimators` "
           "rounds. Each dict has one booster's \"weight\", its share of the \"rounds\", and the "
           "settings in which it differs from the estimator."});
}

void read_cold_start(ParameterReader& in, BoostSettings& s) {
  const auto* id = std::get_if<int64_t>(
      &in.read({"id_feature",
                tuned({}),
                {.integers = Integers{0}, .none = true},
                "The column that identifies a customer, shop or other entity. A row whose value "
                "there was not seen in training gets only the first `cold_start_rounds` rounds."}));
  const auto rounds = in.limit("cold_start_rounds", tuned({}), 0,
                               "The number of rounds that serve a row whose `id_feature` is new. "
                               "Give both of the two, or neither.");
  if (!id != !rounds) fail("id_feature and cold_start_rounds go together. Give both, or neither.");
  s.id_feature = id ? static_cast<FeatureId>(*id) : kNone;
  s.cold_start_rounds = rounds.value_or(kNoLimit);
}

void read_regularization(ParameterReader& in, BoostSettings& s) {
  s.min_child_weight =
      in.real("min_child_weight", 1e-3, kNotNegative, "The minimum sum of Hessians in a leaf.");
  s.min_split_gain =
      in.real("min_split_gain", 0.0, kNotNegative,
              "A split's gain must exceed this. It is on the scale of XGBoost's ``gamma``.");
  s.prunes = in.flag("prune", automatic(s.method == SplitMethod::kExact),
                     "Whether to grow past splits that miss `min_split_gain`, and then prune them "
                     "from the leaves up. \"auto\" does so for the exact method, as XGBoost does.");
  s.l1 =
      in.real("l1_regularization", 0.0, kNotNegative,
              "The L1 penalty on leaf values. It shrinks each leaf's sum of gradients towards 0.");
  s.l2 = in.real("l2_regularization", tuned(1.0), kNotNegative,
                 "The L2 penalty on leaf values. It is added to each leaf's sum of Hessians.");
  s.max_delta_step = in.real(
      "max_delta_step", 0.0, kNotNegative,
      "If not 0, each leaf's step is clipped to plus or minus this, before the learning rate.");
  if (s.max_delta_step == 0) s.max_delta_step = kInfinity;
  s.split_noise = in.real("split_noise", tuned(0.0), {0, 1000},
                          "The strength of random noise in the choice among splits. At 1 it is as "
                          "large as the variation that chance alone gives a split's score.");
  s.leaf_smoothing = in.real("leaf_smoothing", tuned(0.0), kNotNegative,
                             "Shrinks each node's value towards its parent's, as this many more "
                             "rows with the parent's value would.");
}

void read_dart(ParameterReader& in, BoostSettings& s) {
  s.drop_rate =
      in.real("drop_rate", 0.1, {0, 1}, "The probability that \"dart\" drops each earlier round.");
  s.skip_drop =
      in.real("skip_drop", 0.5, {0, 1}, "The probability that a round of \"dart\" drops none.");
  s.max_drop = in.limit("max_drop", 50, 1,
                        "The most rounds that \"dart\" drops at once, or None for no limit.")
                   .value_or(kNoLimit);
}

void read_validation(ParameterReader& in, BoostSettings& s) {
  s.early_stopping = in.flag("early_stopping", false,
                             "Whether to stop once the first metric no longer improves on the "
                             "validation rows, and keep the best round.");
  s.patience = in.count("n_iter_no_change", 10, {1},
                        "How many rounds early stopping waits for an improvement.");
  s.validation_fraction = in.real(
      "validation_fraction", 0.1, {0, 1, true, true},
      "The fraction of the rows that early stopping holds out when `fit` gets no ``X_val``.");
  const auto* listed = std::get_if<std::string>(&in.read(
      {"metrics",
       {},
       {.lists = "str or list of str", .none = true},
       "What to log after each round, on both the training and the validation rows. \"loss\" is "
       "the loss's own metric, which by default is logged on the validation rows alone."}));
  s.scores_training_rows = listed != nullptr;
  std::vector<std::string> names(1);
  for (const char letter : listed ? *listed : "loss")
    letter == ',' ? names.push_back({}) : names.back().push_back(letter);
  for (const std::string& name : names) {
    const auto own = std::ranges::find(s.extras.metrics, name, &Metric::name);
    Metric metric = own != s.extras.metrics.end() ? *own : find_metric(name, s.loss);
    if (std::ranges::count(s.metrics, metric.name, &Metric::name) == 0)
      s.metrics.push_back(std::move(metric));
  }
}

bool constrains_interactions(const BoostExtras& extras) {
  return !extras.interactions.empty() || extras.most_interacting != kNone;
}

void refuse_cold_start_conflicts(const BoostSettings& s) {
  const auto refuse = [](const char* other) {
    fail("id_feature cannot go with ", other, ". Set id_feature and cold_start_rounds to None.");
  };
  if (s.booster != BoosterKind::kTree) refuse("a booster other than 'tree'");
  if (constrains_interactions(s.extras)) refuse("interaction_cst");
  if (s.id_feature < s.extras.monotone.size() && s.extras.monotone[s.id_feature] != 0)
    refuse("a monotonic_cst on that column");
}

void refuse_conflicts(const BoostSettings& s) {
  if (s.id_feature != kNone) refuse_cold_start_conflicts(s);
  if (s.booster == BoosterKind::kLinear) {
    if (s.loss.descriptor->hessian == Hessian::kZero) {
      fail("booster='linear' cannot fit loss='", s.loss.descriptor->name,
           "', which has no curvature.");
    }
  } else if (s.growth.policy == GrowPolicy::kSymmetric) {
    if (s.method != SplitMethod::kHist) fail("grow_policy='symmetric' needs split_method='hist'.");
    if (!s.columns_per_node.is_whole()) {
      fail(
          "max_features_per_node cannot apply to grow_policy='symmetric'. Use "
          "max_features_per_level.");
    }
  }
  if (s.split_noise > 0 && s.method != SplitMethod::kHist)
    fail("split_noise needs split_method='hist'.");
  if (s.category_statistics && !s.uses_bins())
    fail("category_statistics needs trees, with split_method='hist'.");
  if (s.category_statistics && constrains_interactions(s.extras))
    fail("category_statistics joins columns, so it cannot obey interaction_cst.");
  if (!s.extras.crosses.empty() && !s.uses_bins())
    fail("cross_features needs trees, with split_method='hist'.");
  if (!s.extras.blend.empty() && (s.booster != BoosterKind::kTree || !s.uses_bins()))
    fail("blend needs booster='tree' and split_method='hist'.");
  if (s.loss.goal.classes > 2 && std::ranges::any_of(s.extras.monotone, std::identity())) {
    fail(
        "monotonic_cst cannot apply to more than two classes, whose probabilities cannot all rise "
        "together.");
  }
  if (s.outputs_per_tree() > 1 && std::ranges::any_of(s.extras.monotone, std::identity())) {
    fail(
        "monotonic_cst cannot apply to multi_strategy='multi_output_tree', whose splits serve all "
        "outputs at once. Use 'one_output_per_tree'.");
  }
}

}  // namespace

BinOptions read_bin_options(ParameterReader& in) {
  return {in.count("max_bins", 255, {2, kMaxBins - 1},
                   "The maximum number of bins for a numeric column. Categories are not limited."),
          in.count("min_samples_bin", 1, {1}, "The minimum number of rows in a bin.")};
}

BoostSettings read_boost_settings(Parameters given, Goal goal, BoostExtras extras,
                                  Declarations* declared) {
  ParameterReader in(std::move(given), declared);
  BoostSettings s;
  s.extras = std::move(extras);
  s.loss = read_loss(in, goal, s.extras);
  s.booster = BoosterKind(
      in.choice("booster", "tree", {"tree", "dart", "linear"},
                "\"dart\" drops some earlier rounds while it fits each new one. \"linear\" fits a "
                "linear model by coordinate descent, one pass in each round."));
  s.effort = Effort(
      in.choice("effort", "auto", {"fast", "auto", "best"},
                "How hard hyperparameter tuning tries. \"fast\" is for exploring. \"best\" tries "
                "more kinds of trees and blends more of them, which takes several times as long "
                "and gives a larger model."));
  s.rounds = in.count("n_estimators", tuned(100), {1},
                      "The number of boosting rounds, which with `warm_start` includes the earlier "
                      "ones. \"auto\" turns on hyperparameter tuning: trial fits on held-out rows "
                      "pick this and the other \"auto\" settings, and `settings_` shows what they "
                      "picked. There is no tuning with a number here, with another `booster`, with "
                      "a custom loss, or with `early_stopping`, which runs up to 1000 rounds.");
  s.learning_rate = in.real("learning_rate", tuned(0.1), kPositive,
                            "The shrinkage factor, which multiplies each tree's values.");
  s.picks_min_leaf_rows = in.is_auto("min_samples_leaf");
  s.growth = read_growth(in);
  s.vector_leaves = !goal.ranks && read_multi_strategy(in) && s.booster != BoosterKind::kLinear;
  read_splitting(in, s);
  read_tuned_lists(in);
  read_cold_start(in, s);
  read_regularization(in, s);
  read_row_sampling(in, s);
  read_column_sampling(in, s);
  read_dart(in, s);
  read_validation(in, s);
  s.seed = in.seed(
      "Seeds sampling, split noise, gradient quantization and the choice of held-out rows.");
  s.in_force = in.finish();
  refuse_conflicts(s);
  return s;
}

}  // namespace sapwood
