#include "model/seen_values.hpp"

#include <algorithm>

namespace sapwood {

bool SeenValues::is_valid(const Schema&) const {
  const auto is_out_of_order = [](double a, double b) { return !(a < b); };
  return !inputs.is_pair() && std::ranges::adjacent_find(values, is_out_of_order) == values.end();
}

std::string SeenValues::name(const std::string& input_names, uint32_t) const {
  return text("seen(", input_names, ")");
}

}  // namespace sapwood
