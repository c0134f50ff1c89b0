// The settings that are lists. They come as JSON text, with columns given by position.
//
// Each function takes its setting out of `settings`, and puts it in `recorded` in the one form that
// a model keeps.
#pragma once

#include "learn/boost_settings.hpp"

namespace sapwood::train {

// No ParameterReader reads these, because most need the rows. Each family lists those that it
// takes.
extern const Declaration kClassWeight, kMonotonicCst, kInteractionCst, kOrdinalFeatures, kQuantile;

// "monotonic_cst": a sign for each column, or none.
std::vector<int> take_monotone(Parameters& settings, const std::string& prefix, size_t columns,
                               Parameters& recorded);

// "interaction_cst".
void take_interactions(Parameters& settings, size_t columns, BoostExtras& extras,
                       Parameters& recorded);

// "quantile": one level or a rising list of them.
std::vector<double> take_quantiles(Parameters& settings, Parameters& recorded);

// The distinct columns that a list gives, in ascending order. `name` is the setting's.
std::vector<FeatureId> to_columns(std::span<const double> positions, std::string_view name,
                                  size_t columns);

}  // namespace sapwood::train
