// How each feature's values become bins.
//
// Bin 0 holds missing values. A numeric value is in bin 1 plus the number of cuts below it. Each
// level of a categorical feature has a bin, up to kMaxBins; rarer levels count as missing. An
// ordered feature is binned as a numeric one.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/context.hpp"
#include "data/column_samples.hpp"
#include "table/cut_search.hpp"
#include "table/schema.hpp"
#include "table/view.hpp"

namespace sapwood {

using ColumnId = uint32_t;  // an index into Binning::columns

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

  // These two affect only how a numeric column is stored, never the model.
  uint32_t default_bin = kNone;  // the most frequent bin, if it holds most rows
  bool is_sparse = false;        // whether only the rows outside default_bin are stored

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

  // For each bin, a value that falls in it.
  std::vector<double> value_in_each_bin() const {
    std::vector<double> values{kNaN};
    values.insert(values.end(), levels.begin(), levels.end());
    values.insert(values.end(), cuts.begin(), cuts.end());
    if (!categorical) values.push_back(kInfinity);
    return values;
  }
};

struct Binning {
  Schema schema;                      // with each feature's origin filled in
  std::vector<BinnedColumn> columns;  // the features that vary, and so could be split on
};

// The index of a feature's binned column, or kNone.
inline ColumnId column_of(const Binning& binning, FeatureId feature) {
  const auto found = std::ranges::lower_bound(binning.columns, feature, {}, &BinnedColumn::feature);
  return found != binning.columns.end() && found->feature == feature
             ? ColumnId(found - binning.columns.begin())
             : kNone;
}

struct BinOptions {
  size_t max_bins = 255;
  size_t least_rows = 1;  // per numeric bin, as estimated from the sample
  // For a warm start, where the schema already has the earlier model's origins: each feature's
  // thresholds or levels that the model splits on, ascending. Each becomes a cut, or gets a bin.
  std::span<const std::vector<double>> needed = {};
};

// Reads each column once. The result depends on neither the seed, the batches, the device, nor on
// which worker has which rows.
Binning choose_binning(Context& context, TableSource& source, Schema schema, BinOptions options,
                       DeviceSampler* device = nullptr);

// The same bins with no default bins, so that every column is dense, as a table on disk requires.
Binning without_sparse_columns(Binning binning);

// Builds a column's lookup (`search` or `bin_of_level`) from its cuts or its levels.
void index_column(BinnedColumn& column, const Feature& feature);

}  // namespace sapwood
