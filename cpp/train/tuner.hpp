// Hyperparameter tuning: picks a booster's "auto" settings by trial fits on part of the rows.
//
// A few candidate configurations are compared at a high learning rate. The winner's rounds show how
// far the rate can be lowered within a budget, and one more trial at that rate finds the rounds.
// Every choice follows from the table's size and the held-out loss, so it is the same anywhere.
// docs/defaults.md gives the rules.
#pragma once

#include "train/boosting_run.hpp"

namespace sapwood::train {

// It is empty if trials could show nothing, and the untuned defaults then stand.
struct Tuning {
  Parameters settings;
  History history;  // the winning trial's curve
  // From its held-out rows, as in Model.
  Calibration calibration, known_calibration = {};
};

// Every worker must call it, and gets the same result.
Tuning tune(Context& context, const BoostingSetup& setup);

std::string to_bytes(const Tuning& tuning);
Tuning tuning_from_bytes(std::string_view bytes);

}  // namespace sapwood::train
