#include "table/derived_features.hpp"

#include <algorithm>

#include "base/random.hpp"

namespace sapwood {

std::vector<FeatureId> DerivedFeatures::overlapping_pairs(
    RandomKey key, FunctionRef<bool(FeatureId)> may_use) const {
  std::vector<FeatureId> pairs, kept, left_out;
  for (FeatureId id = first; contains(id); ++id) {
    if (inputs_of(id).is_pair() && may_use(id)) pairs.push_back(id);
  }
  std::ranges::sort(pairs, {}, [&](FeatureId id) { return key.draw(id); });
  for (const FeatureId id : pairs) {
    const auto overlaps = [&](FeatureId other) {
      return inputs_of(id).overlaps(inputs_of(other)) || inputs_of(other).overlaps(inputs_of(id));
    };
    (std::ranges::any_of(kept, overlaps) ? left_out : kept).push_back(id);
  }
  std::ranges::sort(left_out);
  return left_out;
}

}  // namespace sapwood
