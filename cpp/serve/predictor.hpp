// Predictions for tables of rows. One predictor may serve any number of threads at once.
//
// Each row's trees are added in the model's order, so the result does not depend on the method,
// the threads, or the rows that it is predicted with.
#pragma once

#include <mutex>
#include <span>
#include <vector>

#include "base/context.hpp"
#include "model/model.hpp"
#include "serve/compiled.hpp"
#include "table/view.hpp"

namespace sapwood {

enum class Output { kRawScores, kLinked };

// Ways to take less than a whole model, or more. They are for sums of trees.
struct Stretch {
  Range trees = {0, kNone};
  std::span<const double> start = {};  // by row and output: scores in place of the base scores
  // If not 0, a row stops once its leading class is this far ahead, as seen every so many trees.
  double margin = 0;
  size_t trees_per_look = 1;
};

// Some share of a row, and the node at which it ends.
struct Arrival {
  RowId row;
  NodeId node;
  double share;
};

class PartsPredictor;

class Predictor {
 public:
  explicit Predictor(FrozenModel model);
  ~Predictor();

  const Model& model() const { return *model_; }
  const FrozenModel& frozen() const { return model_; }

  // The model's own, or those of its last parts.
  size_t trees() const;

  // How many numbers a row gets.
  size_t width(Output output) const;

  // `table` has the schema's columns, in its order. `out` is filled row by row.
  void predict(Context& context, const TableView& table, Output output, std::span<double> out,
               const Stretch& stretch = {}) const;

  // For each row and tree, the last node that the whole row reaches.
  void apply(Context& context, const TableView& table, std::span<NodeId> out) const;

  // Where the rows end in the model's first tree, by row.
  std::vector<Arrival> arrivals(Context& context, const TableView& table) const;

 private:
  class Block;

  const CompiledModel& compiled() const;
  void for_each_batch(Context& context, const TableView& table, size_t outputs,
                      FunctionRef<void(std::span<Block>)> visit, const Stretch& stretch = {}) const;
  std::vector<FeatureId> features_of(Range trees) const;

  FrozenModel model_;
  std::unique_ptr<PartsPredictor> parts_;  // if the model has any
  size_t nodes_ = 0;
  std::vector<FeatureId> used_features_;
  std::vector<uint32_t> place_of_feature_;  // in used_features_
  mutable std::once_flag compile_once_;  // a model that only ever sees single rows is not compiled
  mutable CompiledModel compiled_;
};

}  // namespace sapwood
