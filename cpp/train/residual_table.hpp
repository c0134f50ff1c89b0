// The table in which related rows are looked for: some binned columns, and each row's residuals
// under a coarse additive model.
//
// That model takes out the columns' main effects, and is too coarse to memorise a customer or a
// day. So rows that share such a thing have correlated residuals.
#pragma once

#include "train/folds.hpp"

namespace sapwood::train {

inline constexpr size_t kMostSearchedColumns = 64;

// A categorical column with fewer levels is not taken for an id, and has a main effect.
inline constexpr size_t kLeastIds = 40;

struct SampleColumn {
  FeatureId feature;
  bool is_ordered, is_date;
  std::vector<BinId> bins;     // by row
  std::vector<uint8_t> ranks;  // by bin: its rows' middle quantile, or for a category a hash
  size_t distinct;             // bins that have rows
  double agreement;            // the chance that two rows have the same bin
  bool is_whole = false;   // whether its numbers are whole, as far as the cuts between them show
  double span = 0;         // from its first cut to its last
  double main_effect = 0;  // the sum of squares that it explains
};

// How far the residuals of rows in one group move together.
struct Dependence {
  double correlation = 0;  // between two rows of a group
  double explained = 0;  // the share of all residuals' variance that the rest of the group predicts
  double groups = 0;     // the effective number of groups that this rests on
};

struct Residuals {
  size_t rows;
  std::vector<std::vector<double>> residuals;  // by output and row

  Dependence dependence(const RowNumbers& groups) const;

  // The correlation of rows that share a `coarse` group but not a `fine` one, or 0 if it is within
  // this many standard errors of that.
  double correlation_across(const RowNumbers& fine, const RowNumbers& coarse,
                            double standard_errors = 2.5) const;
};

struct ResidualTable : Residuals {
  // `sample` is binned, and this worker has all its rows.
  ResidualTable(const TrainingSet& sample, uint64_t seed);

  // The same columns and residuals for a few runs of consecutive rows, about `most` in all.
  ResidualTable runs(size_t most) const;

  std::vector<SampleColumn> columns;  // input columns only, and not all of a wide table
  RandomKey key;
};

// In a wide table: dates, then categories, then the numbers with the most bins.
std::vector<ColumnId> columns_to_search(const BinTable& table);

// Numbers the distinct hashes in order of first appearance.
RowNumbers number_distinct(std::span<const uint64_t> hashes);

// The hash of a row's bins in some columns is the sum of this over those columns.
inline uint64_t bin_hash(FeatureId feature, BinId bin) {
  return mix((uint64_t{feature} << 16 | bin) + 1);
}

// Row numbers in a random order.
std::vector<RowId> permutation(size_t rows, RandomKey key);

// A column's bin in each row.
std::vector<BinId> bins_of(const BinTable& table, ColumnId id);

}  // namespace sapwood::train
