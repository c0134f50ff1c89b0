// Calibrates a regressor's prediction intervals from its errors on rows that it did not learn from.
//
// This is normalized split conformal prediction. A small booster, the *scale*, learns from the
// inputs how large the errors are. The errors, divided by it, are put in bands by their
// predictions, and each band keeps its own. docs/intervals.md gives the rules.
#pragma once

#include "base/bytes.hpp"
#include "train/training_set.hpp"

namespace sapwood {
class Device;
}

namespace sapwood::train {

// Each worker has its own rows.
struct HeldOutPredictions {
  // The selected rows of a set, which all have weight. Errors are taken to move together within
  // the set's groups and periods of time.
  struct Fold {
    TrainingSet set;
    RowMask rows;
    SharedArray<double> predicted;  // by selected row and target. One that is NaN is left out
  };

  std::vector<Fold> folds = {};  // of one set
  // It has the schema of the model that is being calibrated. If it is null, there is no scale.
  std::shared_ptr<const Binning> binning = {};
  Device* device = nullptr;  // for a table that is on one
  // Whether the model predicts a mean or a median, so that errors of one sign are a sign of drift.
  bool predicts_middle = true;
  // Whether to search the rows for groups and dates, if the set has neither.
  bool seeks_related_rows = false;
};

// With no rows there are no bands. Every worker must call it, and gets the same result.
Calibration calibrate(Context& context, const HeldOutPredictions& held);

// Bins for the scale of a model that has none of its own. The schema keeps its origins.
std::shared_ptr<const Binning> binning_for_scale(Context& context, TableSource& source,
                                                 const Schema& schema, Device* device = nullptr);

// A copy of a fitted regressor that is calibrated on the set's rows, and on no others. `predicted`
// is by row and target.
Model calibrated(Context& context, const Model& model, TrainingSet set,
                 const SharedArray<double>& predicted, Device* device);

// A model that predicts 1 for the rows that take the `known_calibration`, and 0 for the others. It
// is null if none do.
FrozenModel known_id_indicator(const Model& model);

// For passing a calibration between workers.
void write(ByteWriter& out, const Calibration& calibration);
Calibration read_calibration(ByteReader& in);

}  // namespace sapwood::train
