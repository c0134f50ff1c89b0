// A booster's target statistics. They are fitted before the first round and join the binned table,
// so every engine and every worker trains on them as on any other column.
#pragma once

#include "learn/boost_settings.hpp"
#include "learn/derived_bins.hpp"

namespace sapwood {

struct Model;

class StatisticsTable {
 public:
  // The rows are read once. A warm start keeps the statistics of the `earlier` model, whatever the
  // rows are. `earlier` and `device` may be null.
  StatisticsTable(const EngineInputs& inputs, Goal goal, uint64_t seed, const Model* earlier,
                  Device* device);
  StatisticsTable(const StatisticsTable&) = delete;

  // What the model needs to compute the columns at prediction time.
  const DerivedColumns& derived() const { return derived_; }

  // The same inputs, with binned tables that include the statistics. A column that has statistics
  // of its own is replaced by them.
  EngineInputs widened(const EngineInputs& inputs) const;

  // The other columns, and the statistics of the tree's own outputs: those of every single column,
  // and of a random set of disjoint pairs. That also bounds the cost of a tree.
  std::vector<ColumnId> columns_for_tree(Range outputs, RandomKey key) const;

 private:
  void keep_columns(const Binning& base, std::span<const TargetStatistics> all);
  ColumnId column_of_output(size_t transform, size_t output) const;

  size_t width_ = 0;                // of each transform
  std::vector<FeatureId> columns_;  // the inputs of all the transforms
  DerivedColumns derived_;
  Binning binning_;
  std::vector<ColumnId> kept_;  // the base columns that the table keeps, which come first
  std::unique_ptr<DerivedBins> training_, validation_;
  Features training_features_, validation_features_;
};

}  // namespace sapwood
