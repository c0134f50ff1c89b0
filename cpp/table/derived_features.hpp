// Which features of a table are computed from which others, as the learners need to know it.
#pragma once

#include <vector>

#include "base/function_ref.hpp"
#include "base/types.hpp"

namespace sapwood {

struct RandomKey;

struct InputColumns {
  FeatureId first = 0;
  FeatureId second = kNone;  // a later column, or none

  bool operator==(const InputColumns&) const = default;

  SAPWOOD_INLINE bool is_pair() const { return second != kNone; }
  bool contains(FeatureId id) const { return id == first || id == second; }
  std::vector<FeatureId> list() const {
    return is_pair() ? std::vector{first, second} : std::vector{first};
  }

  // Whether they share a column without being the same.
  bool overlaps(InputColumns other) const {
    return *this != other && (contains(other.first) || (is_pair() && other.contains(second)));
  }
};

// A run of consecutive numeric features, each a function of one or two of the features before them.
struct DerivedFeatures {
  FeatureId first = 0;
  std::vector<InputColumns> inputs = {};  // of each in turn

  bool operator==(const DerivedFeatures&) const = default;

  bool empty() const { return inputs.empty(); }
  size_t size() const { return inputs.size(); }
  bool contains(FeatureId id) const { return FeatureId(id - first) < size(); }

  // Any other feature is its own input.
  InputColumns inputs_of(FeatureId id) const {
    return contains(id) ? inputs[id - first] : InputColumns{id};
  }

  // The features that one tree must do without, so that no two pairs of inputs among the rest
  // overlap, as TreeSHAP needs. The key picks the pairs that stay. The result is ascending.
  // Only the features that the tree `may_use` count.
  std::vector<FeatureId> overlapping_pairs(RandomKey key,
                                           FunctionRef<bool(FeatureId)> may_use) const;
};

}  // namespace sapwood
