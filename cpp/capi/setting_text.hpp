// Settings that are given as text: plain values, and lists as Python's json module writes them.
#pragma once

#include <span>

#include "base/parameters.hpp"

namespace sapwood::capi {

// None, a flag, an integer, a real, or else the text itself. The locale has no say.
Value parse_value(std::string_view written);

// "[1, 0.5]", and "[[0, 1], [2]]". These throw for anything else. `name` is the setting's.
std::vector<double> parse_list(std::string_view name, const Value& written);
std::vector<std::vector<double>> parse_lists(std::string_view name, const Value& written);

// "[a, b]", with each item as `spell` gives it.
template <class Items, class Spell>
std::string listed(const Items& items, const Spell& spell) {
  std::string all;
  for (const auto& item : items) all += (all.empty() ? "" : ", ") + spell(item);
  return "[" + all + "]";
}

}  // namespace sapwood::capi
