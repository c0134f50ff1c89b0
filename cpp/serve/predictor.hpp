// Batch prediction. One predictor may serve any number of threads at once.
//
// Each row's trees are added in the model's order, so the result does not depend on the traversal
// method, the threads, or the other rows in the batch.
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

// Options that apply only to a sum of trees.
struct PredictOptions {
  Range trees = {0, kNone};
  std::span<const double> start = {};  // by row and output: scores in place of the base scores
  // Prediction early stopping. If `margin` is not 0, a row stops once its leading class is that far
  // ahead, which is checked every `margin_period` trees.
  double margin = 0;
  size_t margin_period = 1;
};

// A fraction of a row, and the node at which it ends.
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

  // The number of the model's trees, or of its last parts' trees.
  size_t trees() const;

  // The number of output values for each row.
  size_t width(Output output) const;

  // `table` has the schema's columns, in its order. `out` is filled row by row.
  void predict(Context& context, const TableView& table, Output output, std::span<double> out,
               const PredictOptions& options = {}) const;

  // For each row and tree, the last node that the row reaches undivided.
  void apply(Context& context, const TableView& table, std::span<NodeId> out) const;

  // Where the rows end in the model's first tree, by row.
  std::vector<Arrival> arrivals(Context& context, const TableView& table) const;

 private:
  class Block;

  const CompiledModel& compiled() const;
  void for_each_batch(Context& context, const TableView& table, size_t outputs,
                      FunctionRef<void(std::span<Block>)> visit,
                      const PredictOptions& options = {}) const;
  std::vector<FeatureId> features_of(Range trees) const;

  FrozenModel model_;
  std::unique_ptr<PartsPredictor> parts_;  // if the model has any
  size_t nodes_ = 0;
  std::vector<FeatureId> used_features_;
  std::vector<uint32_t> place_of_feature_;  // in used_features_
  mutable std::once_flag compile_once_;     // compiled lazily, on the first large batch
  mutable CompiledModel compiled_;
};

}  // namespace sapwood
