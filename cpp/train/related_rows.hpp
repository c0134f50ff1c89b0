// Finds the groups and the time of a table whose caller did not name them.
//
// The search reads a binned sample, and takes time in proportion to its rows. It only finds signs.
// The tuner tests each by trials, and other hold-outs follow those that are clear without any.
// docs/groups-time-text.md gives the rules.
#pragma once

#include "train/row_order.hpp"
#include "train/row_sample.hpp"

namespace sapwood::train {

struct RowGroups {
  RowNumbers numbers;
  std::vector<FeatureId> key = {};  // the columns that a group's rows agree on; none for copies
  FeatureId id = kNone;             // one of them that tells the groups apart on its own
  bool is_clear = true;
  bool are_cells = false;  // of a table of shares, whose rows differ only in their targets

  // Groups of many rows are more like shops than customers: the next rows will be of the same ones.
  bool are_large() const;

  void record(Parameters& findings) const;
};

struct RelatedRows {
  bool weights_are_counts = false;
  std::optional<RowGroups> groups = {};
  std::optional<RowOrder> order = {};
};

// `sample` is binned, and this worker has all its rows. A time is looked for only if it has neither
// groups nor a time, and groups only if it has none.
RelatedRows find_related_rows(Context& context, const TrainingSet& sample, uint64_t seed);

// The set, with the groups, the time or the counts that a hold-out of its selected rows must
// honour: the caller's, or else any that the rows clearly show. It says which in `findings`. Every
// worker must call it. `device` is for a table that is on one. With no `schema`, one is inferred.
TrainingSet with_related_rows(Context& context, TrainingSet set, const RowMask& rows, uint64_t seed,
                              Parameters& findings, Device* device = nullptr,
                              const Schema* schema = nullptr);

}  // namespace sapwood::train
