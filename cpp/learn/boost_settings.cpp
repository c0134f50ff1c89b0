#include "learn/boost_settings.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "grow/symmetric.hpp"

namespace sapwood {
namespace {

size_t size_of(std::optional<int64_t> limit) {
  return limit ? static_cast<size_t>(*limit) : kNoLimit;
}

// A limit that the caller gives is the only one. With neither, the policy picks one.
GrowSettings read_growth(ParameterReader& in) {
  const std::vector<std::string_view> policies{"depthwise", "leafwise", "symmetric"};
  const bool no_depth_given = in.is_auto("max_depth"),
             no_leaves_given = in.is_auto("max_leaf_nodes");
  const bool by_depth = !in.is_auto("grow_policy") && in.choice("grow_policy", 0, policies) != 1;
  const auto pick = [](bool needed, int64_t limit) {
    return needed ? std::optional(limit) : std::nullopt;
  };
  GrowSettings growth;
  growth.max_depth = size_of(in.limit("max_depth", pick(no_leaves_given && by_depth, 6), 1));
  const bool needs_leaves = growth.max_depth == kNoLimit && !(by_depth && !no_depth_given);
  growth.max_leaves = size_of(in.limit("max_leaf_nodes", pick(needs_leaves, 31), 2));
  growth.policy =
      static_cast<GrowPolicy>(in.choice("grow_policy", growth.max_leaves != kNoLimit, policies));
  growth.min_leaf_rows = in.integer("min_samples_leaf", 20, 1);
  if (growth.policy == GrowPolicy::kSymmetric &&
      (growth.max_depth > kMostSymmetricLevels || growth.max_leaves != kNoLimit)) {
    fail("grow_policy='symmetric' needs a max_depth of at most ", kMostSymmetricLevels,
         ", and no max_leaf_nodes.");
  }
  return growth;
}

// Every regression loss's parameter is read, so that it is checked and recorded, whatever the loss.
void read_regression(ParameterReader& in, const std::vector<double>& quantiles, LossSettings& s) {
  const auto offer = [&](const char* name, std::vector<double> values) {
    if (s.descriptor->uses(name)) s.parameters = std::move(values);
  };
  offer("tweedie_power", {in.real("tweedie_power", 1.5, {1, 2})});
  const bool picks_delta = in.is_auto("huber_delta");
  if (picks_delta) in.choice("huber_delta", 0, {"auto"});
  offer("huber_delta", {picks_delta ? kAutoParameter : in.real("huber_delta", 1, kPositive)});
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
  const std::string_view name = names[in.choice("loss", 0, names)];
  const LossDescriptor* loss = extras.loss ? &custom_loss(task) : find_loss(name, task);
  LossSettings s{.goal = goal,
                 .descriptor = loss,
                 .parameters = {loss->parameter.fixed},
                 .custom = extras.loss};
  if (goal.ranks) {
    s.linear_gain = in.choice("relevance_gain", 0, {"exponential", "linear"}) == 1;
    s.max_rank = size_of(in.limit("max_rank", 30, 1));
  } else if (goal.classes == 0) {
    read_regression(in, extras.quantiles, s);
  }
  return s;
}

void read_sampling(ParameterReader& in, BoostSettings& s) {
  s.sampling = static_cast<Sampling>(in.choice("sampling", 0, {"uniform", "goss", "mvs"}));
  s.row_fraction = in.real("subsample", 1, kFraction);
  if (s.sampling == Sampling::kGoss) in.settle("top_fraction", s.row_fraction * 2 / 3);
  s.top_fraction = in.is_auto("top_fraction") ? double(in.choice("top_fraction", 0, {"auto"}))
                                              : in.real("top_fraction", 0, {0, 1, false, true});
  if (s.sampling == Sampling::kGoss && s.top_fraction >= s.row_fraction) {
    fail("top_fraction is ", s.top_fraction,
         ", but it must be below subsample, which includes it.");
  }
  if (s.row_fraction == 1) s.sampling = Sampling::kUniform;
  s.columns = in.portion("max_features");
  s.columns_per_level = in.portion("max_features_per_level");
  s.columns_per_node = in.portion("max_features_per_node");
  s.drop_rate = in.real("drop_rate", 0.1, {0, 1});
  s.skip_drop = in.real("skip_drop", 0.5, {0, 1});
  s.max_drop = size_of(in.limit("max_drop", 50, 1));
}

void read_metrics(ParameterReader& in, BoostSettings& s) {
  std::vector<std::string> names = in.words("metrics");
  s.scores_training_rows = !names.empty();
  if (names.empty()) names = {"loss"};
  for (const std::string& name : names) {
    const auto own = std::ranges::find(s.extras.metrics, name, &Metric::name);
    Metric metric = own != s.extras.metrics.end() ? *own : find_metric(name, s.loss);
    if (std::ranges::count(s.metrics, metric.name, &Metric::name) == 0)
      s.metrics.push_back(std::move(metric));
  }
}

void refuse_conflicts(const BoostSettings& s) {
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
  if (s.category_statistics &&
      (!s.extras.interactions.empty() || s.extras.most_interacting != kNone)) {
    fail("category_statistics joins columns, so it cannot obey interaction_cst.");
  }
  if (s.loss.goal.classes > 2 && std::ranges::any_of(s.extras.monotone, std::identity())) {
    fail(
        "monotonic_cst cannot apply to more than two classes, whose probabilities cannot all rise "
        "together.");
  }
}

}  // namespace

BinOptions read_bin_options(ParameterReader& in) {
  return {size_of(in.integer("max_bins", 255, 2, kMaxBins - 1)),
          size_of(in.integer("min_samples_bin", 1, 1))};
}

BoostSettings read_boost_settings(Parameters given, Goal goal, BoostExtras extras) {
  ParameterReader in(std::move(given));
  BoostSettings s;
  s.extras = std::move(extras);
  s.loss = read_loss(in, goal, s.extras);
  s.booster = static_cast<BoosterKind>(in.choice("booster", 0, {"tree", "dart", "linear"}));
  s.rounds = size_of(in.integer("n_estimators", 100, 1));
  s.learning_rate = in.real("learning_rate", 0.1, kPositive);
  s.picks_min_leaf_rows = in.is_auto("min_samples_leaf");
  s.growth = read_growth(in);
  s.method = static_cast<SplitMethod>(in.choice("split_method", 0, {"hist", "approx", "exact"}));
  s.proposes_by_node = in.choice("proposal", 0, {"tree", "node"}) == 1;
  s.bins = read_bin_options(in);
  s.first_order = in.choice("criterion", 0, {"newton", "friedman"}) == 1;
  s.min_child_weight = in.real("min_child_weight", 1e-3, kNotNegative);
  s.min_split_gain = in.real("min_split_gain", 0, kNotNegative);
  in.settle("prune", s.method == SplitMethod::kExact);
  s.prunes = in.flag("prune", false);
  s.l1 = in.real("l1_regularization", 0, kNotNegative);
  s.l2 = in.real("l2_regularization", 1, kNotNegative);
  s.max_delta_step = in.real("max_delta_step", 0, kNotNegative);
  if (s.max_delta_step == 0) s.max_delta_step = kInfinity;
  s.split_noise = in.real("split_noise", 0, {0, 1000});
  s.leaf_smoothing = in.real("leaf_smoothing", 0, kNotNegative);
  s.category_statistics = in.flag("category_statistics", false);
  read_sampling(in, s);
  s.early_stopping = in.flag("early_stopping", false);
  s.patience = size_of(in.integer("n_iter_no_change", 10, 1));
  s.validation_fraction = in.real("validation_fraction", 0.1, {0, 1, true, true});
  s.seed = size_of(in.integer("random_state", 0, 0, std::numeric_limits<int64_t>::max()));
  read_metrics(in, s);
  s.in_force = in.finish();
  refuse_conflicts(s);
  return s;
}

}  // namespace sapwood
