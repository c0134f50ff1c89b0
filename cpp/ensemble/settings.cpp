#include "ensemble/settings.hpp"

#include "base/error.hpp"
#include "base/random.hpp"

namespace sapwood::ensemble {
namespace {

Draws read_draws(ParameterReader& in, const std::string& name, bool replaces) {
  if (in.holds<double>(name)) return {0, in.real(name, 1, kPositive), replaces};
  if (in.holds<int64_t>(name)) return {size_t(in.integer(name, 1, 1)), 1, replaces};
  in.portion(name);  // None, or else it throws
  return {0, 1, replaces};
}

// Takes the trees' settings out of `given`.
Parameters take_tree_settings(Parameters& given) {
  Parameters taken;
  std::erase_if(given, [&](const auto& entry) {
    if (!entry.first.starts_with(kTreePrefix)) return false;
    return taken.emplace(entry.first.substr(kTreePrefix.size()), entry.second).second;
  });
  return taken;
}

}  // namespace

size_t Draws::of(size_t all, const char* name) const {
  const double wanted = count > 0 ? double(count) : std::max(share * double(all), 1.0);
  const size_t most = replaces ? kMaxRows : all;
  if (wanted >= double(most + 1))
    fail(name, " asks for ", wanted, " draws, and the most is ", most, ".");
  return static_cast<size_t>(wanted);
}

Settings::Settings(std::string family_name, Parameters given, bool classifies)
    : family(std::move(family_name)), boosts(family == "adaboost") {
  Parameters tree_settings = take_tree_settings(given);
  ParameterReader in(std::move(given));
  learner = read_learner(read_tree_family(in, "estimator"), tree_settings, classifies);
  trees = size_t(in.integer("n_estimators", 100, 1));
  seed = uint64_t(in.integer("random_state", 0, 0, std::numeric_limits<int64_t>::max()));
  if (boosts) {
    blend = classifies ? Blend::kVote : Blend::kMedian;
    learning_rate = in.real("learning_rate", 1, {0, 1e6, true});
    if (!classifies) loss = Loss(in.choice("loss", 0, {"linear", "square", "exponential"}));
  } else {
    rows = read_draws(in, "max_samples", in.flag("bootstrap", true));
  }
  if (family == "bagging") {
    features = read_draws(in, "max_features", in.flag("bootstrap_features", false));
  } else if (family == "random_forest" || family == "extra_trees") {
    if (!in.holds<std::monostate>("max_bins"))
      max_bins = size_t(in.integer("max_bins", 255, 2, 4095));
    if (max_bins == 0) in.optional_integer("max_bins", 2);
    if (classifies && in.choice("voting", 0, {"soft", "hard"})) blend = Blend::kVote;
    balances_bags = classifies && in.flag("balanced_subsample", false);
    if (in.holds<int64_t>("folds")) folds = size_t(in.integer("folds", 2, 2));
    if (in.holds<int64_t>("max_windows")) max_windows = size_t(in.integer("max_windows", 1, 1));
  } else if (!boosts) {
    fail("there is no ensemble named '", family, "'.");
  }
  in_force = in.finish();
  for (const auto& [name, value] : tree_settings) in_force[text(kTreePrefix, name)] = value;
}

RankOptions Settings::ranking(size_t width) const {
  if (max_bins > 0) return {.random_access = true, .max_bins = max_bins};
  return learner->ranking(features.of(width, "max_features"), true);
}

uint64_t member_seed(uint64_t ensemble_seed, size_t member) {
  return random_key(ensemble_seed, Purpose::kMemberSeed, member).state >> 32;
}

}  // namespace sapwood::ensemble
