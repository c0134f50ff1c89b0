// Finds the time of a table's rows, in a column of dates or in the order of the rows.
#pragma once

#include "train/residual_table.hpp"

namespace sapwood::train {

// From the strongest evidence to the weakest.
enum class OrderKind {
  kSortedDates,  // the rows follow a column of dates, and nearby ones have correlated residuals
  kDates,        // only one of the two holds
  kTrend,        // they are in no order, and the dates have a smooth effect
  kSeries,       // neighbours have correlated residuals, and the columns count up or drift
  kNeighbours,   // only that; the rows may as well be in order of place
};

struct RowOrder {
  OrderKind kind;
  FeatureId column;  // the dates, or the first column that the rows are sorted by, or kNone
  double explained;  // the share of the residuals' variance that nearby rows predict

  bool follows_dates() const { return kind <= OrderKind::kTrend; }

  // Whether a hold-out may follow it without a trial.
  bool is_clear() const {
    return kind == OrderKind::kSortedDates || (kind != OrderKind::kNeighbours && explained >= 0.15);
  }

  void record(Parameters& findings) const;
};

// `entities` may be null. What one entity's rows share is no sign of a time.
std::optional<RowOrder> find_row_order(const ResidualTable& table, const TrainingSet& sample,
                                       const RowNumbers* entities);

}  // namespace sapwood::train
