// A gradient boosting fit: the tuner picks any "auto" settings, and one run learns from all the
// rows.
#pragma once

#include "train/boosting_findings.hpp"
#include "train/cross_validation.hpp"
#include "train/tuner.hpp"

namespace sapwood::train {

Parameters boosting_settings(const std::string& family, Parameters given, Goal goal,
                             Declarations& declared);
std::unique_ptr<Fit> start_boosting(Context& context, Job job);

// A caller may step the booster itself, in place of calling `run`.
class BoostingFit final : public Fit {
 public:
  // To take up a fit again after its workers were lost, pass its tuning and its latest model.
  BoostingFit(Context& context, Job job, std::optional<Tuning> tuning = {},
              const Model* resumed = nullptr);

  void run() override;
  bool has_model() const override { return run_->booster().rounds_done() > 0; }
  Model take_model() override { return model(true); }

  Booster& booster() { return run_->booster(); }
  const Tuning& tuning() const { return tuning_; }

  // The rounds so far. Every worker must ask for the final model. Any other is quick to make: the
  // validation rows give it no scale, and with several workers no calibration.
  Model model(bool is_final) const;

 private:
  bool is_alone_;
  BoostingSetup setup_;
  Tuning tuning_;
  std::optional<BoostingRun> run_;
  std::optional<BoostingFindings> findings_;
};

// Cross-validates a booster. Any "auto" settings are picked once, from all the rows, and early
// stopping goes by the mean of the folds.
class BoostingCrossValidation {
 public:
  BoostingCrossValidation(Context& context, Job job, std::span<const Validation> folds);

  CrossValidation& folds() { return *folds_; }

  // It is calibrated on the fold's held-out rows.
  Model model(size_t fold) const;

 private:
  BoostingSetup setup_;
  std::optional<CrossValidation> folds_;
};

}  // namespace sapwood::train
