// What each level of the setting "effort" lets the tuner spend. candidates.cpp has what it tries.
#pragma once

#include "learn/boost_settings.hpp"

namespace sapwood::train {

struct EffortRules {
  double held_out_scores;  // folds are added until their rows have so many
  double trial_rate;       // the learning rate at which candidates are compared
  double min_rate;         // of the final fit
  double budget;           // of rounds, as a multiple of the usual one
  size_t blend_members;    // at most
  double blend_size;       // the most trees and nodes of a blend, as a multiple of one booster's
};

inline constexpr EffortRules rules_of(Effort effort) {
  constexpr EffortRules kByEffort[] = {
      {1500, 0.25, 0.07, 0.45, 1, 1}, {3000, 0.2, 0.03, 1, 4, 1.2}, {6000, 0.17, 0.03, 1.25, 8, 5}};
  return kByEffort[static_cast<size_t>(effort)];
}

}  // namespace sapwood::train
