// From a numeric column's sort keys back to the doubles that a model sees.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "data/cuts.hpp"
#include "data/summary.hpp"
#include "table/view.hpp"

namespace sapwood {

// A column's first view is its `encoding`, which says what its keys stand for. This keeps it, or
// throws if a later view's keys would stand for something else.
void keep_encoding(std::optional<ColumnView>& encoding, const ColumnView& view,
                   const Feature& feature);

inline uint64_t key_of_zero(const ColumnView& encoding) {
  return encoding.type == ValueType::kUInt64 ? 0 : uint64_t{1} << 63;
}

// The median of the ascending keys' values past 2^53. It is 0 if there is none, or if 0 keeps more
// values apart, as when the large one is a sentinel among small ones.
double choose_origin(const ColumnView& encoding, std::span<const KeyCount> keys);

// The distinct values of ascending keys, less the origin.
std::vector<ValueCount> values_of(const ColumnView& encoding, std::span<const KeyCount> keys,
                                  double origin);

}  // namespace sapwood
