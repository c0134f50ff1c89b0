// How each feature's values become bins.
//
// Bin 0 holds missing values. A numeric value is in bin 1 plus the number of cuts below it. Each
// level of a categorical feature has a bin, up to kMaxBins; rarer levels count as missing.
#pragma once

#include <span>
#include <vector>

#include "base/context.hpp"
#include "data/survey.hpp"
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

  size_t bins() const { return categorical ? levels.size() + 1 : cuts.size() + 2; }
  bool wide() const { return bins() > kByteBins; }  // whether a bin takes two bytes

  // The values in bins 1 to `bin` are those at or below this.
  double threshold(BinId bin) const { return bin <= cuts.size() ? cuts[bin - 1u] : kInfinity; }
};

struct Binning {
  Schema schema;                      // with each feature's origin filled in
  std::vector<BinnedColumn> columns;  // the features that vary, and so could be split on
};

// Reads the table once. The result depends on neither the seed, the batches nor the device.
Binning choose_binning(Context& context, TableSource& source, Schema schema, size_t max_bins,
                       DeviceSurveyor* device = nullptr);

}  // namespace sapwood
