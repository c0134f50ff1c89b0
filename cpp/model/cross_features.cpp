#include "model/cross_features.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace sapwood {
namespace {

bool is_in_range(double number) { return magnitude(number) <= kLargestCrossInput; }

bool are_edges(const std::vector<double>& edges) {
  return edges.size() > 1 && std::ranges::all_of(edges, is_in_range) &&
         std::ranges::is_sorted(edges);
}

}  // namespace

bool CrossFeatures::is_valid(const Schema& schema) const {
  const auto is_number = [&](FeatureId id) {
    return schema.features[id].kind == ColumnKind::kNumber;
  };
  return inputs.is_pair() && std::ranges::all_of(inputs.list(), is_number) &&
         are_edges(first_edges) && are_edges(second_edges) && scale.size() == 1 &&
         is_in_range(scale[0]) && !operations.empty() &&
         std::ranges::max(operations) < kCrossOperations;
}

std::string CrossFeatures::name(const std::string& input_names, uint32_t output) const {
  return text(kCrossOperationNames[operations[output]], "(", input_names, ")");
}

}  // namespace sapwood
