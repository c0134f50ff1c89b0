#include "data/keys.hpp"

#include <cmath>

#include "base/error.hpp"

namespace sapwood {

void keep_encoding(std::optional<ColumnView>& encoding, const ColumnView& view,
                   const Feature& feature) {
  if (!encoding) encoding = view;
  const bool has_integer_keys = view.has_wide_integers() || encoding->has_wide_integers();
  if (has_integer_keys && (view.type != encoding->type || view.tick != encoding->tick)) {
    fail("column '", feature.name, "' changes type from one batch of rows to the next.");
  }
}

double choose_origin(const ColumnView& encoding, std::span<const KeyCount> keys) {
  if (keys.empty()) return kEmptyOrigin;
  if (!encoding.has_wide_integers()) return 0;
  std::vector<double> large;
  for (const KeyCount& key : keys) {
    const double value = value_of_key(encoding, key.key, 0);
    if (std::abs(value) >= 0x1p53) large.push_back(value);
  }
  if (large.empty()) return 0;
  const double median = large[large.size() / 2];
  return values_of(encoding, keys, median).size() >= values_of(encoding, keys, 0).size() ? median
                                                                                         : 0;
}

std::vector<ValueCount> values_of(const ColumnView& encoding, std::span<const KeyCount> keys,
                                  double origin) {
  std::vector<ValueCount> values;
  values.reserve(keys.size());
  for (const KeyCount& key : keys) {
    const double value = value_of_key(encoding, key.key, origin);
    if (values.empty() || values.back().value != value) values.push_back({value, 0});
    values.back().count += key.count;
  }
  return values;
}

}  // namespace sapwood
