// Category statistics for boosting: columns of figures that join the binned table.
//
// A training row must not see its own target, so it gets its cell's means over the other folds, and
// a count without itself. Folds come from hashed row numbers and sums are integers, so the figures
// do not depend on who holds which rows. An id column's rows all get the same ones.
#pragma once

#include <optional>

#include "learn/engine.hpp"
#include "model/model.hpp"

namespace sapwood {

inline constexpr size_t kMostStatisticTargets = 16;

// The columns that would get statistics.
std::vector<FeatureId> columns_for_statistics(const Schema& schema, int64_t rows);

class CategoryStatistics {
 public:
  // The rows are read once. An earlier model's statistics are kept, whatever the rows.
  CategoryStatistics(const EngineInputs& inputs, Goal goal, uint64_t seed, const Model* earlier);
  CategoryStatistics(const CategoryStatistics&) = delete;

  const std::vector<Statistics>& all() const { return all_; }

  // The inputs with a column for each figure, and without those of many levels that have any.
  EngineInputs widened(const EngineInputs& inputs) const;

  // The columns for one tree: the plain ones, and the figures of its own target, for single columns
  // and for a random set of pairs that share no column. That bounds a tree's cost, and lets its
  // Shapley values be found exactly.
  std::vector<ColumnId> columns_for(size_t output, RandomKey key) const;

 private:
  void keep_columns(const Binning& base);
  void copy_kept(const BinTable& from, BinTable& to) const;
  ColumnId column_of_figure(size_t index, size_t place) const;

  size_t width_ = 0;                // of a cell's figures
  std::vector<FeatureId> columns_;  // that have any
  std::vector<Statistics> all_;
  Binning binning_;
  std::vector<ColumnId> kept_;  // the base columns that the table keeps, which come first
  std::optional<BinTable> training_, validation_;
};

}  // namespace sapwood
