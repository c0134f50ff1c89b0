// How each feature's values become bins.
//
// Bin 0 holds missing values. A numeric value is in bin 1 plus the number of cuts below it. Each
// level of a categorical feature has a bin, up to kMaxBins; rarer levels count as missing. An
// ordered feature is binned as a numeric one.
#pragma once

#include <span>
#include <vector>

#include "base/context.hpp"
#include "data/column_samples.hpp"
#include "table/cut_search.hpp"
#include "table/schema.hpp"
#include "table/view.hpp"

namespace sapwood {

using ColumnId = uint32_t;  // a place in Binning::columns

inline constexpr BinId kMissingBin = 0;
inline constexpr size_t kByteBins = 256;
inline constexpr size_t kMaxBins = 65536;

struct BinnedColumn {
  FeatureId feature = 0;
  bool categorical = false;
  std::vector<double> cuts;  // numeric: ascending
  CutSearch search;
  std::vector<LevelId> levels;  // categorical: the level in each bin from 1 on, ascending
  std::vector<BinId> bin_of_level;

  // These two only choose how a numeric column is held.
  uint32_t default_bin = kNone;  // a bin that holds most of the rows
  bool is_sparse = false;        // whether so few are in other bins that only they are kept

  size_t bins() const { return categorical ? levels.size() + 1 : cuts.size() + 2; }
  bool wide() const { return bins() > kByteBins; }  // whether a bin takes two bytes
  size_t bin_bytes() const { return wide() ? 2 : 1; }

  BinId bin_of(double value) const {
    BinId bin;
    search.rank({&value, 1}, &bin);
    return bin;
  }

  // The values in bins 1 to `bin` are those at or below this.
  double threshold(BinId bin) const { return bin <= cuts.size() ? cuts[bin - 1u] : kInfinity; }
};

struct Binning {
  Schema schema;                      // with each feature's origin filled in
  std::vector<BinnedColumn> columns;  // the features that vary, and so could be split on
};

struct BinOptions {
  size_t max_bins = 255;
  size_t least_rows = 1;  // in a numeric bin, as far as a sample shows
  // To go on from an earlier model, whose origins the schema has: for each feature, the
  // thresholds or the levels that its splits name, ascending. Each is then a cut, or has a bin.
  std::span<const std::vector<double>> needed = {};
};

// Reads each column once. The result depends on neither the seed, the batches, the device, nor on
// which worker has which rows.
Binning choose_binning(Context& context, TableSource& source, Schema schema, BinOptions options,
                       DeviceSampler* device = nullptr);

// The same bins, with no column's usual bin set apart. A table on disk needs that.
Binning without_sparse_columns(Binning binning);

// Makes a column's means of binning from its cuts or its levels.
void index_column(BinnedColumn& column, const Feature& feature);

}  // namespace sapwood
