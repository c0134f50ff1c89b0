// The score of a model that has learnt nothing, which summary() shows beside the model's own.
#pragma once

#include "learn/booster.hpp"

namespace sapwood::train {

// A built-in metric on held-out rows, of the objective's base scores plus those rows' offsets. The
// base scores are the constant with the least loss on the training rows. Every worker must call it.
double constant_score(Context& context, const Metric& metric, const Objective& objective,
                      const Targets& held_out);

// The same for a booster's first metric and its validation rows, which it must have. There is none
// for the caller's own metric, or for the caller's own regression loss, whose link is unknown.
std::optional<double> constant_score(Context& context, const Booster& booster);

}  // namespace sapwood::train
