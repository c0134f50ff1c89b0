// Hyperparameter tuning: picks a booster's "auto" settings by trial fits on part of the rows, which
// it holds out so that they are as new to a trial as the next rows will be to the model.
#pragma once

#include "train/boosting_run.hpp"

namespace sapwood::train {

// It has no settings if trials could show nothing, and the untuned defaults then stand.
struct Tuning {
  Parameters settings = {};
  History history = {};  // the winning trial's curve
  // From the held-out rows, as in Model.
  Calibration calibration = {}, known_calibration = {};
  Parameters findings = {};
};

// Every worker must call it, and gets the same result.
Tuning tune(Context& context, const BoostingSetup& setup);

std::string to_bytes(const Tuning& tuning);
Tuning tuning_from_bytes(std::string_view bytes);

}  // namespace sapwood::train
