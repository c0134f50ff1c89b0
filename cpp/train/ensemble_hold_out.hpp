// How a forest gives each training row a prediction from trees that saw no related row.
//
// The caller's groups say that the next rows are new groups, so the model's own bags draw whole
// groups. But a tree that lacks the latest period forecasts badly, and one that lacks a group that
// was only found may have to predict that very group. So there the model's trees draw from all the
// rows, and the out-of-bag results come from a second forest, which is then discarded. The same
// goes for the folds of the caller's splitter.
#pragma once

#include "ensemble/settings.hpp"
#include "train/tree_data.hpp"

namespace sapwood::train {

// Folds that hold out each selected row once, numbered among those rows: at most `count` of whole
// groups, or else periods of time. A model that saw both sides of a period would interpolate, which
// is easier than a forecast. So the later periods learn from the rows before them, and the earlier
// ones, which have too little past, from the rows after them. With both, each fold of groups is
// divided in two by time.
std::vector<Fold> cross_prediction_folds(Context& context, const TrainingSet& set,
                                         const RowMask& rows, size_t count, uint64_t seed);

class EnsembleHoldOut {
 public:
  // It searches for related rows only if `has_results`, which is whether any out-of-bag results
  // will be asked for. Only the seed and the folds of `settings` matter.
  EnsembleHoldOut(Context& context, const Job& job, const TreeData& data,
                  const ensemble::Settings& settings, bool has_results);

  // The job's rows, with the groups and the time that are honoured.
  const TrainingSet& set() const { return set_; }

  // The settings that these two give borrow from this object.
  ensemble::Settings for_model(ensemble::Settings settings) const;
  std::optional<ensemble::Settings> for_second_forest(ensemble::Settings settings) const;

  // The number of trees that the model and any second forest have together.
  size_t all_trees(const ensemble::Settings& settings) const;

  // Calls `use` with the forest whose out-of-bag rows give the results: `model` or a second one.
  using Use = FunctionRef<void(const ensemble::Settings&, const Model&)>;
  void with_forest(Context& context, const Job& job, const Problem& problem,
                   const ensemble::Settings& settings, const Model& model, Progress& progress,
                   Use use) const;

  // As in Model::findings.
  Parameters findings;

 private:
  TrainingSet set_;
  std::vector<uint32_t> groups_;
  std::vector<Fold> folds_;
  SharedArray<double> counts_;
  bool model_draws_groups_ = false;
  bool has_second_forest_ = false, second_draws_groups_ = false;
};

// One target's accuracy, or minus its mean squared error. The predictions are by row and output,
// and a row whose predictions are NaN is left out.
double held_out_score(std::span<const double> predictions, const TreeData& data, size_t target);

// Adds the predictions' score, and a constant's on the same rows.
void record_scores(std::span<const double> predictions, const TreeData& data, Parameters& findings);

}  // namespace sapwood::train
