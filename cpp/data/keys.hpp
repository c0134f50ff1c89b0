// From a numeric column's sort keys back to the doubles that a model sees.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "data/cuts.hpp"
#include "data/summary.hpp"
#include "table/view.hpp"

namespace sapwood {

// A column's first view fixes its `encoding`: the type and time unit that its keys encode. This
// stores the first view, and throws if a later one is encoded differently.
void keep_encoding(std::optional<ColumnView>& encoding, const ColumnView& view,
                   const Feature& feature);

inline uint64_t key_of_zero(const ColumnView& encoding) {
  return encoding.type == ValueType::kUInt64 ? 0 : uint64_t{1} << 63;
}

// Chooses a feature's origin: the median of the values beyond 2^53. It is 0 if there are none, or
// if 0 keeps more values distinct, as when one large sentinel is among small values.
double choose_origin(const ColumnView& encoding, std::span<const KeyCount> keys);

// The distinct values of ascending keys, minus the origin.
std::vector<ValueCount> values_of(const ColumnView& encoding, std::span<const KeyCount> keys,
                                  double origin);

}  // namespace sapwood
