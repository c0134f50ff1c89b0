// From training sets and a configuration to a booster that is ready to step.
//
// A fit has one run. The tuner's trials and cross-validation have one for each fold.
#pragma once

#include <variant>

#include "train/boosting_config.hpp"
#include "train/calibration.hpp"
#include "train/folds.hpp"
#include "train/input_transforms.hpp"
#include "train/validation_mode.hpp"

namespace sapwood::train {

// Among the settings of a forest imported from LightGBM: the number that divides each tree's
// values.
inline constexpr const char* kAveragedRoundsSetting = "averaged_rounds";

// The rows that early stopping holds out, and the groups and the time that they follow.
struct HoldOut {
  FoldMask sides;
  std::optional<SharedArray<uint32_t>> groups, time;
};

// The rows that a run is validated on: none, another set, or some of its own.
using Validation = std::variant<std::monostate, TrainingSet, HoldOut, FoldMask>;

// Where weights are counts, a fold holds out a part of each row's. This leaves the rest.
TrainingSet without_held_out_weights(const TrainingSet& set, const Validation& validation);

// Some rows of a set, whose weights include those of their classes.
struct Subset {
  TrainingSet set;
  RowMask rows;
};

struct DataSplit {
  std::vector<Classes> classes;
  Subset training;
  std::optional<Subset> validation;
};

// What all the runs of one job share. Making one checks the job, and moves its settings out: first
// "class_weight" and "validation", and then the rest into `config`.
struct BoostingSetup {
  BoostingSetup(Context& context, Job request);

  DataSplit split(Context& context, const TrainingSet& training,
                  const Validation& validation) const;

  // By the caller's last fold, or else by "validation_fraction". It says how in `findings`.
  HoldOut hold_out(Context& context, Parameters& findings) const;

  // The bins of all the job's training rows that have weight, which `source` reads. They are chosen
  // once, for the tuner and the final fit alike.
  std::shared_ptr<const Binning> binning_of_all_rows(Context& context, TableSource& source,
                                                     const Schema& schema) const;

  // The same, for a caller that has no source. It is null if the rows are a Dataset.
  std::shared_ptr<const Binning> final_binning(Context& context) const;

  // For the final model, from a trial's predictions. It is empty if the job has validation rows,
  // on which the final model is calibrated.
  Calibration calibrate_trial(Context& context, HeldOutPredictions held) const;

  Job job;
  Parameters recorded;  // the settings that the booster never sees
  ClassWeighting class_weighting;
  ValidationMode validation_mode;
  BoostingConfig config;
  InputTransforms transforms;  // by which the job's sets have been widened

 private:
  mutable std::shared_ptr<const Binning> binning_;
};

class BoostingRun {
 public:
  // The setup must outlive it. `earlier` supplies the classes and the columns. The booster goes on
  // from `resumed` if that is not null, and otherwise from `earlier`.
  BoostingRun(Context& context, const BoostingSetup& setup, const BoostingConfig& config,
              const TrainingSet& training, const Validation& validation,
              const Model* earlier = nullptr, const Model* resumed = nullptr);

  Booster& booster() { return *booster_; }
  const Booster& booster() const { return *booster_; }
  const CodedTargets& training_targets() const { return training_->targets; }
  const CodedTargets& validation_targets() const { return validation_->targets; }
  const Subset& training_rows() const { return training_rows_; }
  Features training_features() const { return training_->borrow().features; }

  // Adds the validation rows, if the model has one prediction for each of their targets. Each
  // worker must call it.
  void add_predictions(HeldOutPredictions& held) const;

  // From the validation rows. Each worker must call it.
  Calibration calibration(bool fits_scale) const;

  // Gives the model the training rows' ids, for its known_calibration, unless it has them.
  void remember(SeenValues ids) { seen_ = seen_.value_or(std::move(ids)); }

  // It has no calibration.
  Model model() const;

 private:
  // One side's rows, which the booster borrows.
  struct Rows {
    CodedTargets targets;
    std::shared_ptr<const Dataset> bins = {};
    std::unique_ptr<TableSource> source = {};

    BoostRows borrow() const;
  };

  Rows read(const Subset& subset, std::span<const Classes> classes, const Schema& schema,
            const std::vector<bool>& any_kind = {}) const;

  Context& context_;
  const InputTransforms& transforms_;
  Parameters recorded_;
  Subset training_rows_;
  std::optional<Rows> training_, validation_;
  HeldOutPredictions held_out_;  // the validation rows, with no predictions
  std::optional<SeenValues> seen_;
  std::optional<Booster> booster_;
};

}  // namespace sapwood::train
