#include "learn/boost_settings.hpp"

#include <algorithm>

namespace sapwood {
namespace {

size_t size_of(std::optional<int64_t> limit) {
  return limit ? static_cast<size_t>(*limit) : kNoLimit;
}

// A limit that the caller gives is the only one. With neither, the policy picks one.
GrowSettings read_growth(ParameterReader& in) {
  const std::vector<std::string_view> policies{"depthwise", "leafwise"};
  const bool no_depth_given = in.is_auto("max_depth"),
             no_leaves_given = in.is_auto("max_leaf_nodes");
  const bool by_depth = !in.is_auto("grow_policy") && in.choice("grow_policy", 0, policies) == 0;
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
  return growth;
}

}  // namespace

BoostSettings read_boost_settings(Parameters given, size_t classes) {
  ParameterReader in(std::move(given));
  BoostSettings s;
  in.choice("loss", 0, {classes == 0 ? "squared_error" : "log_loss"});
  in.choice("split_method", 0, {"hist"});
  s.rounds = size_of(in.integer("n_estimators", 100, 1));
  s.learning_rate = in.real("learning_rate", 0.1, kPositive);
  s.growth = read_growth(in);
  s.min_child_weight = in.real("min_child_weight", 1e-3, kNotNegative);
  s.min_split_gain = in.real("min_split_gain", 0, kNotNegative);
  s.l1 = in.real("l1_regularization", 0, kNotNegative);
  s.l2 = in.real("l2_regularization", 1, kNotNegative);
  s.row_fraction = in.real("subsample", 1, kFraction);
  s.columns = in.portion("max_features");
  s.max_bins = size_of(in.integer("max_bins", 255, 2, 255));
  s.early_stopping = in.flag("early_stopping", false);
  s.patience = size_of(in.integer("n_iter_no_change", 10, 1));
  s.validation_fraction = in.real("validation_fraction", 0.1, {0, 1, true, true});
  s.seed = size_of(in.integer("random_state", 0, 0, std::numeric_limits<int64_t>::max()));

  std::vector<std::string> names = in.words("metrics");
  s.scores_training_rows = !names.empty();
  if (names.empty()) names = {"loss"};
  for (const std::string& name : names) {
    const Metric* metric = &find_metric(name, classes);
    if (std::count(s.metrics.begin(), s.metrics.end(), metric) == 0) s.metrics.push_back(metric);
  }
  s.in_force = in.finish();
  return s;
}

}  // namespace sapwood
