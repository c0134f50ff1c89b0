// TreeSHAP: exact Shapley values of a model's raw scores, with its input columns as the players.
//
// The value of a coalition of *known* columns is the score that a row gets when
//
// - at a split on a known column, it goes where prediction sends it, and
// - at any other, it is divided among the branches as the training weight was (path-dependent), or
//   goes where prediction sends a background row (interventional, with the mean over those rows).
//
// A split belongs to the column of its first rule. Surrogates only say how it handles a missing
// value there: they read the same row as the split does (the explained row or the background row),
// and their own columns get no credit.
//
// A derived column of one input counts as that input. A split on a derived column of two inputs is
// known when both are. Otherwise the row is divided by weight, or the column is computed for a
// hybrid row, which takes its known input from the explained row and the rest from the background
// row. That needs a plain binary tree whose two-input columns have the same inputs or disjoint
// ones. In any other tree such a column is a player of its own, and each input gets half of its
// value.
//
// A linear term uses the row's value if its column is known, and otherwise the background row's, or
// 0. A split with no training weight, as in a linear model, treats an unknown column as missing.
//
// In a vote, each leaf votes. A row that is divided among branches really casts one vote for all
// its leaves together. The difference is added once all the columns at which it was divided are
// known; for a background row, it is added while none of them is known.
//
// A row's results do not depend on the threads, the instruction set, the device, or the other rows.
#pragma once

#include <span>

#include "base/function_ref.hpp"
#include "serve/shap_plan.hpp"
#include "table/view.hpp"

namespace sapwood {

struct DeviceShapJob;

// Whether the scores are a weighted sum of trees and slopes. Nothing else can be explained.
bool is_additive(const Model& model);

// By output: the path-dependent value of the empty coalition.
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
  // its two entries, and the diagonal has the rest of each feature's path-dependent value.
  void interactions(Context& context, const TableView& table, std::span<double> out) const;

  bool runs_on_gpu() const;

  // Either of those, by a device's `explain`, with the table and `out` in GPU memory. The
  // background may be on the host, or one batch on that GPU.
  void on_gpu(Context& context, FunctionRef<void(const DeviceShapJob&)> explain,
              const TableView& table, std::span<const TableView> background, bool interactions,
              std::span<double> out) const;

 private:
  FrozenModel model_;
  ShapPlan plan_;
};

}  // namespace sapwood
