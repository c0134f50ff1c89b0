#include "ensemble/settings.hpp"

#include "base/error.hpp"
#include "base/random.hpp"

namespace sapwood::ensemble {
namespace {

const Accepted kDraws{.integers = Integers{1}, .reals = kPositive, .none = true};

void read_adaboost(ParameterReader& in, bool classifies, Settings& s) {
  s.blend = classifies ? Blend::kVote : Blend::kMedian;
  s.trees = in.count("n_estimators", 50, {1},
                     "The maximum number of rounds. A tree that is perfect, or no better than "
                     "chance, ends the fit.");
  s.learning_rate = in.real("learning_rate", 1.0, {0, 1e6, true}, "Multiplies each tree's weight.");
  if (classifies) return;
  s.loss = Loss(in.choice(
      "loss", "linear", {"linear", "square", "exponential"},
      "The function that turns a row's error, as a fraction of the largest, into its loss."));
}

void read_bags(ParameterReader& in, int64_t default_trees, bool bootstraps, Settings& s) {
  s.trees = in.count("n_estimators", default_trees, {1}, "The number of trees.");
  s.rows.replaces =
      in.flag("bootstrap", bootstraps, "Whether each tree draws its rows with replacement.");
  s.rows.amount = Portion::of(in.read(
      {"max_samples",
       {},
       kDraws,
       "The count or fraction of the rows that each tree draws. None is as many as there are."}));
}

void read_bagging(ParameterReader& in, Settings& s) {
  read_bags(in, 10, true, s);
  s.features.replaces =
      in.flag("bootstrap_features", false, "Whether each tree draws its columns with replacement.");
  s.features.amount = Portion::of(in.read(
      {"max_features", 1.0, kDraws, "The count or fraction of the columns that each tree draws."}));
}

void read_forest(ParameterReader& in, bool classifies, Settings& s) {
  read_bags(in, 100, s.family == "random_forest", s);
  s.max_bins = read_max_bins(in);
  if (!in.is_auto("folds")) s.folds = in.count("folds", 2, {2}, kInternal);
  if (!in.is_auto("max_windows")) s.max_windows = in.count("max_windows", 1, {1}, kInternal);
  if (!classifies) return;
  const bool votes = in.choice("voting", "soft", {"soft", "hard"},
                               "Whether a class's probability is the mean of the trees' "
                               "probabilities, or the fraction of the trees that put it first.");
  if (votes) s.blend = Blend::kVote;
  s.balances_bags = in.flag("balanced_subsample", false, kInternal);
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
  const double wanted =
      amount.is_count() ? double(amount.most) : std::max(amount.fraction * double(all), 1.0);
  const size_t most = replaces ? kMaxRows : all;
  if (wanted >= double(most + 1))
    fail(name, " asks for ", wanted, " draws, and the most is ", most, ".");
  return static_cast<size_t>(wanted);
}

size_t read_max_bins(ParameterReader& in) {
  const auto* bins = std::get_if<int64_t>(
      &in.read({"max_bins",
                255,
                {.integers = Integers{2, 4095}, .none = true},
                "Numeric columns are cut into at most this many bins. None finds exact splits."}));
  return bins ? size_t(*bins) : 0;
}

Settings::Settings(std::string family_name, Parameters given, bool classifies,
                   Declarations* declared)
    : family(std::move(family_name)), boosts(family == "adaboost") {
  Parameters tree_settings = take_tree_settings(given);
  ParameterReader in(std::move(given), declared);
  learner = read_learner(read_tree_family(in, "estimator"), tree_settings, classifies);
  seed = in.seed("Seeds every random draw.");
  if (boosts) {
    read_adaboost(in, classifies, *this);
  } else if (family == "bagging") {
    read_bagging(in, *this);
  } else if (family == "random_forest" || family == "extra_trees") {
    read_forest(in, classifies, *this);
  } else {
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
