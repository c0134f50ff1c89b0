// The settings of a forest, a bagging or an AdaBoost, with those of its trees.
#pragma once

#include "classic/learner.hpp"

namespace sapwood::ensemble {

// The trees' family is the setting "estimator", and their settings' names begin with this.
inline constexpr std::string_view kTreePrefix = "estimator__";

// How many of some rows or columns to draw, and whether with replacement.
struct Draws {
  Portion amount;
  bool replaces = false;

  // Throws if there are too few to draw from. `name` is the setting's.
  size_t of(size_t all, const char* name) const;
};

enum class Loss { kLinear, kSquare, kExponential };

uint64_t member_seed(uint64_t ensemble_seed, size_t member);

// A forest's "max_bins", or 0 for None.
size_t read_max_bins(ParameterReader& in);

struct Settings {
  // `family` is "random_forest", "extra_trees", "bagging" or "adaboost".
  Settings(std::string family_name, Parameters given, bool classifies,
           Declarations* declared = nullptr);

  RankOptions ranking(size_t width) const;
  uint64_t seed_of(size_t tree) const { return member_seed(seed, tree); }

  std::string family;
  Parameters in_force;
  std::shared_ptr<const TreeLearner> learner;
  size_t trees;
  uint64_t seed;
  bool boosts;
  Blend blend = Blend::kMean;

  Draws rows, features;
  size_t max_bins = 0;
  bool balances_bags = false;          // whether each tree's classes are given the same weight
  size_t folds = 0;                    // if not 0, tree i learns from all but fold i mod this
  size_t max_windows = kLargestCount;  // for a tree, about

  // These three come from the data, and are borrowed. Any may be empty.
  std::span<const uint32_t> groups;   // by input row, numbered from 0: a bag draws whole groups
  std::span<const Fold> given_folds;  // in place of `folds`. A tree leaves out only held-out rows
  std::span<const double>
      counts;  // by input row: the number of independent cases that it stands for

  double learning_rate = 1;
  Loss loss = Loss::kLinear;
};

}  // namespace sapwood::ensemble
