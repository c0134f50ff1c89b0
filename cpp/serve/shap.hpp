// SHAP: exact Shapley values of a model's raw scores, in the game whose players are its columns.
//
// The worth of a set of *known* columns is the score that a row gets when
//
// - at a split on a known column, it goes where prediction sends it, and
// - at any other, it is divided among the branches as the training weight was (path-dependent), or
//   goes where prediction sends a background row (interventional, with the mean over those rows).
//
// A split is on the column of its first rule. Surrogates are just how it deals with a gap in that
// column: they read the row that is steering, and their own columns get no credit.
//
// A figure of one column is a function of that column. A split on a pair's figure is known when
// both columns are. Otherwise it is divided by weight, or sees the cell that takes each level from
// the row if that column is known, and else from the background row.
//
// A slope counts the row's value if its column is known, and else the background row's, or 0. A
// split with no training weight, as a linear model has, takes an unknown column to be missing.
//
// In a vote, each leaf votes. A row that is shared out really casts one vote for all its leaves, so
// the difference is added once all the columns at which it was shared out are known; for a
// background row, while none of them is.
//
// A row's results do not depend on the threads, the instruction set, or the other rows.
#pragma once

#include <span>

#include "serve/shap_plan.hpp"
#include "table/view.hpp"

namespace sapwood {

// Whether the scores are a weighted sum of trees and slopes. Nothing else can be explained.
bool is_additive(const Model& model);

// By output: the path-dependent worth of no column.
std::vector<double> expected_scores(const Model& model);

// One explainer may serve any number of threads at once. Tables have the schema's columns.
class Explainer {
 public:
  Explainer(Context& context, FrozenModel model);

  // Fills `out` by row, feature and output. The background comes in batches; with none, the values
  // are path-dependent.
  void values(Context& context, const TableView& table, std::span<const TableView> background,
              std::span<double> out) const;

  // Fills `out` by row, feature, feature and output. A pair's Shapley interaction is halved between
  // its two places, and the diagonal has the rest of each feature's path-dependent value.
  void interactions(Context& context, const TableView& table, std::span<double> out) const;

 private:
  FrozenModel model_;
  ShapPlan plan_;
};

}  // namespace sapwood
