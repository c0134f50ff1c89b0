#include "classic/cart_settings.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.hpp"
#include "classic/learner.hpp"

namespace sapwood::cart {
namespace {

size_t rows_of(Portion rows, size_t all, size_t least) {
  if (rows.is_count()) return rows.most;
  return std::max(least, static_cast<size_t>(std::ceil(rows.fraction * double(all))));
}

Criterion read_criterion(ParameterReader& in, bool classifies) {
  using enum Criterion;
  if (classifies) {
    const size_t index = in.choice("criterion", "gini", {"gini", "entropy", "log_loss"},
                                   "The impurity that a split reduces. The last two are the same.");
    return index == 0 ? kGini : kEntropy;
  }
  constexpr Criterion kNamed[] = {kSquares, kSquares, kAbsolute, kPoisson};
  return kNamed[in.choice("criterion", "squared_error",
                          {"squared_error", "friedman_mse", "absolute_error", "poisson"},
                          "The loss that a split reduces. The first two are the same. Under "
                          "absolute error a leaf predicts its median, and otherwise its mean.")];
}

void read_stopping_rules(ParameterReader& in, Settings& s) {
  s.max_depth = read_max_depth(in);
  s.max_leaves = in.limit("max_leaf_nodes", {}, 2,
                          "If given, the tree grows best first, until it has this many leaves.")
                     .value_or(kLargestCount);
  s.min_split = Portion::of(in.read({"min_samples_split",
                                     2,
                                     {.integers = Integers{2}, .reals = kFraction},
                                     "The minimum number of rows in a node that is split. A float "
                                     "is a fraction of the rows that have weight."}));
  s.min_leaf = Portion::of(in.read({"min_samples_leaf",
                                    1,
                                    {.integers = Integers{1}, .reals = Bounds{0, 1, true, true}},
                                    "The minimum number of rows in a leaf. A float is a fraction "
                                    "of the rows that have weight."}));
  s.min_leaf_weight_share = in.real("min_weight_fraction_leaf", 0.0, {0, 0.5},
                                    "The minimum fraction of the total weight in a leaf.");
  s.min_gain_share = in.real("min_impurity_decrease", 0.0, kNotNegative,
                             "The minimum gain of a split, divided by the total weight.");
}

void read_pruning(ParameterReader& in, Settings& s) {
  const auto* alpha = std::get_if<double>(
      &in.read({"ccp_alpha",
                0.0,
                {.reals = Bounds{}, .words = {"cv"}},
                "Cost-complexity pruning keeps the subtree with the least risk plus this times its "
                "number of leaves. For a single tree, \"cv\" picks the smallest subtree whose "
                "cross-validated loss is within one standard error of the best."}));
  s.cross_validates = !alpha;
  s.alpha = alpha ? *alpha : 0;
  s.risk = Risk(in.choice(
      "ccp_risk", "impurity", {"impurity", "error"},
      "The risk in cost-complexity pruning: the leaves' impurity, as in scikit-learn, or the "
      "fraction of rows misclassified, as in rpart. For regression both are the criterion."));
  s.folds =
      in.count("cv", 10, {2},
               "The folds for ``ccp_alpha=\"cv\"``. A number of folds is shuffled and stratified.");
}

}  // namespace

size_t Settings::searched_features(size_t width) const {
  const size_t count = features == Features::kRoot  ? size_t(std::sqrt(double(width)))
                       : features == Features::kLog ? size_t(std::bit_width(width)) - 1
                                                    : size_t(max_features.fraction * double(width));
  return std::max<size_t>(std::min(count, max_features.most), 1);
}

Settings read_settings(ParameterReader& in, bool classifies) {
  Settings s;
  s.criterion = read_criterion(in, classifies);
  s.random_splits = in.choice("splitter", "best", {"best", "random"},
                              "Whether each column offers its best split, or one drawn at random.");
  s.max_surrogates = in.count(
      "max_surrogates", 0, {0},
      "At 0, each split learns a side for missing values, as in scikit-learn. Otherwise splits are "
      "found as in rpart, and each keeps up to this many surrogate splits on other columns.");
  s.max_features = Portion::of(
      in.read({"max_features",
               {},
               {.integers = Integers{1, kLargestInteger},
                .reals = kFraction,
                .words = {"sqrt", "log2"},
                .none = true},
               "How many columns each node draws to search: a count, a fraction, a function of "
               "their number, or None for all. A node goes on drawing until one can be split."}));
  if (in.is("max_features", "sqrt")) s.features = Settings::Features::kRoot;
  if (in.is("max_features", "log2")) s.features = Settings::Features::kLog;
  s.seed = in.seed(
      "Seeds `max_features`, `splitter` and `cv`. A tie between splits goes to the first column, "
      "or to the first drawn.");
  read_stopping_rules(in, s);
  read_pruning(in, s);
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
    : split_rows(rows_of(settings.min_split, rows, 2)),
      leaf_rows(rows_of(settings.min_leaf, rows, 1)),
      leaf_weight(settings.min_leaf_weight_share * weight_of(cases)),
      gain(settings.min_gain_share * weight_of(cases)) {}

}  // namespace sapwood::cart
