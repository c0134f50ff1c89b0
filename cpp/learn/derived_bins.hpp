// The passes over rows that fit and bin derived columns. They run where the fit does: on the host,
// or on a device.
//
// One object serves one set of rows. It holds their *base* bins, and fills a *widened* table: some
// of the base columns, and then the derived ones. A derived column has one-byte bins, and its cuts
// must be in the widened binning by the time it is binned.
#pragma once

#include "learn/cell_sums.hpp"
#include "learn/engine.hpp"
#include "model/derived_columns.hpp"

namespace sapwood {

class Device;

class DerivedBins {
 public:
  virtual ~DerivedBins() = default;

  // Bins what the transforms' evaluators give, in consecutive columns from `first` on.
  virtual void bin_transforms(std::span<const Transform> transforms, ColumnId first) = 0;

  // Training rows need target statistics out of fold, which takes these three steps in turn.
  // The first gives the cell_key of each cell that has rows here, once and in any order.
  virtual std::vector<int64_t> find_cells(InputColumns inputs) = 0;

  // Fills in the values of `own`, which lists the cells of all workers.
  virtual void fit_cells(TargetStatistics& own, const StatisticTargets& targets) = 0;

  virtual void bin_out_of_fold(ColumnId first) = 0;

  // Frees all but the widened table, and gives that.
  virtual Features finish() = 0;
};

// Ascending, without repeats.
std::vector<int64_t> distinct_cell_keys(std::vector<int64_t> keys);

// `kept` lists the base columns that the widened table starts with. `device` may be null.
std::unique_ptr<DerivedBins> make_derived_bins(const EngineInputs& inputs, Features rows,
                                               const Binning& widened,
                                               std::span<const ColumnId> kept, Device* device);

}  // namespace sapwood
