// Joins the tuner's candidates into one, which has the setting "blend".
#pragma once

#include "train/candidates.hpp"

namespace sapwood::train {

struct WeightedCandidate {
  Parameters settings;
  double weight;
  size_t rounds;
};

// It has the heaviest member's settings, and all the derived columns that any member uses.
// `untuned` has the settings that a candidate leaves out.
Parameters blend_of(std::vector<WeightedCandidate> weighted, const Parameters& untuned);

// 1 if the candidate is no blend.
size_t members_of(const Parameters& candidate);

// These two take the setting's value. The second scales the members' rounds to this total.
double rounds_of_members(const Value& blend);
Value with_rounds_shared(const Value& blend, size_t rounds);

}  // namespace sapwood::train
