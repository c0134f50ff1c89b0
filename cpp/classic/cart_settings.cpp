#include "classic/cart_settings.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.hpp"

namespace sapwood::cart {
namespace {

CountOrShare read_rows(ParameterReader& in, const std::string& name, int64_t least, Bounds shares) {
  if (in.holds<double>(name)) return {static_cast<size_t>(least), in.real(name, 0, shares)};
  return {static_cast<size_t>(in.integer(name, least, least))};
}

size_t rows_of(CountOrShare amount, size_t all) {
  return std::max(amount.count, static_cast<size_t>(std::ceil(amount.share * double(all))));
}

Criterion read_criterion(ParameterReader& in, bool classifies) {
  using enum Criterion;
  if (classifies)
    return in.choice("criterion", 0, {"gini", "entropy", "log_loss"}) ? kEntropy : kGini;
  constexpr Criterion kNamed[] = {kSquares, kSquares, kAbsolute, kPoisson};
  return kNamed[in.choice("criterion", 0,
                          {"squared_error", "friedman_mse", "absolute_error", "poisson"})];
}

}  // namespace

size_t Settings::searched_features(size_t width) const {
  const size_t count = features == Features::kRoot  ? size_t(std::sqrt(double(width)))
                       : features == Features::kLog ? size_t(std::bit_width(width)) - 1
                                                    : size_t(max_features.share * double(width));
  return std::max<size_t>(std::min(count, max_features.count), 1);
}

Settings read_settings(ParameterReader& in, bool classifies) {
  Settings s;
  s.criterion = read_criterion(in, classifies);
  s.random_splits = in.choice("splitter", 0, {"best", "random"});
  s.max_depth = size_t(in.optional_integer("max_depth", 1));
  s.max_leaves = size_t(in.optional_integer("max_leaf_nodes", 2));
  s.max_surrogates = size_t(in.integer("max_surrogates", 0, 0));
  s.min_split = read_rows(in, "min_samples_split", 2, kFraction);
  s.min_leaf = read_rows(in, "min_samples_leaf", 1, {0, 1, true, true});
  Portion portion;
  if (in.holds<std::string>("max_features")) {
    s.features = in.choice("max_features", 0, {"sqrt", "log2"}) ? Settings::Features::kLog
                                                                : Settings::Features::kRoot;
  } else {
    portion = in.portion("max_features");
  }
  s.max_features = {portion.most, portion.fraction};
  s.min_leaf_weight_share = in.real("min_weight_fraction_leaf", 0, {0, 0.5});
  s.min_gain_share = in.real("min_impurity_decrease", 0, kNotNegative);
  s.seed = uint64_t(in.integer("random_state", 0, 0, std::numeric_limits<int64_t>::max()));
  s.cross_validates = in.holds<std::string>("ccp_alpha");
  if (s.cross_validates) {
    if (!in.is("ccp_alpha", "cv")) fail("ccp_alpha must be a number of at least 0, or 'cv'.");
    in.choice("ccp_alpha", 0, {"cv"});
  } else {
    s.alpha = in.real("ccp_alpha", 0, {});
  }
  s.risk = static_cast<Risk>(in.choice("ccp_risk", 0, {"impurity", "error"}));
  s.folds = size_t(in.integer("cv", 10, 2));
  return s;
}

void check(const Settings& settings, const Problem& problem) {
  for (size_t t = 0; t < problem.targets && settings.criterion == Criterion::kPoisson; ++t) {
    bool any_positive = false;
    for (RowId row = 0; row < problem.table.rows; ++row) {
      if (problem.target(row, t) < 0) fail("the Poisson criterion needs y of 0 or more.");
      any_positive |= problem.target(row, t) > 0;
    }
    if (!any_positive) fail("the Poisson criterion needs some y above 0.");
  }
  const std::vector<int>& monotone = problem.extras.monotone;
  if (!monotone.empty() && monotone.size() != problem.width()) {
    fail("monotonic_cst must have a value for each of the ", problem.width(), " columns.");
  }
  for (FeatureId feature = 0; feature < monotone.size(); ++feature) {
    if (monotone[feature] == 0) continue;
    if (problem.targets > 1 || problem.outputs() > 2) {
      fail("monotonic_cst needs one target, with at most two classes.");
    }
    if (settings.max_surrogates > 0) fail("monotonic_cst cannot hold unless max_surrogates is 0.");
    if (problem.table.columns[feature].categorical) {
      fail("monotonic_cst constrains column '", problem.table.schema.features[feature].name,
           "', but categories have no order.");
    }
  }
}

Limits::Limits(const Settings& settings, std::span<const Case> cases, size_t rows)
    : split_rows(rows_of(settings.min_split, rows)),
      leaf_rows(rows_of(settings.min_leaf, rows)),
      leaf_weight(settings.min_leaf_weight_share * weight_of(cases)),
      gain(settings.min_gain_share * weight_of(cases)) {}

}  // namespace sapwood::cart
