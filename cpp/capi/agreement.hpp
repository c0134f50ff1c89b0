// Checks that all workers were asked for the same fit. Otherwise their collectives would not match.
#pragma once

#include "capi/settings.hpp"
#include "capi/table.hpp"

namespace sapwood::capi {

// Throws on a worker that differs from worker 0 in its settings, other than n_jobs, or in its
// tables' structure and column names.
void require_agreement(Communicator& workers, const sapwood_settings& settings,
                       const sapwood_table& training, const sapwood_table* validation);

}  // namespace sapwood::capi
