// CART's settings, as given and as they apply to one table.
#pragma once

#include "base/parameters.hpp"
#include "classic/problem.hpp"

namespace sapwood::cart {

enum class Criterion { kGini, kEntropy, kSquares, kAbsolute, kPoisson };
enum class Risk { kImpurity, kError };

struct Settings {
  enum class Features { kAmount, kRoot, kLog };

  Criterion criterion;
  bool random_splits;
  size_t max_depth, max_leaves, max_surrogates;
  Portion min_split, min_leaf, max_features;
  Features features = Features::kAmount;
  double min_leaf_weight_share, min_gain_share;
  uint64_t seed;

  bool cross_validates;
  double alpha = 0;
  Risk risk;
  size_t folds;

  bool is_best_first() const { return max_leaves < kLargestCount; }
  size_t searched_features(size_t width) const;
  bool searches_all(size_t width) const { return searched_features(width) >= width; }
};

Settings read_settings(ParameterReader& in, bool classifies);

// Throws if the settings cannot apply to this problem.
void check(const Settings& settings, const Problem& problem);

// The stopping limits as absolute numbers, for a tree grown on these cases. A row limit that was
// given as a fraction is a fraction of `rows`.
struct Limits {
  Limits(const Settings& settings, std::span<const Case> cases, size_t rows);

  size_t split_rows, leaf_rows;
  double leaf_weight, gain;
};

}  // namespace sapwood::cart
