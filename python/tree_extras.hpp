// The settings of a single tree that are lists, from a dict that may have any of them.
#pragma once

#include "bindings.hpp"
#include "classic/problem.hpp"

namespace sapwood::python {

inline TreeExtras to_extras(const py::dict& given) {
  TreeExtras extras;
  std::vector<std::pair<Contiguous<RowId>, Contiguous<RowId>>> folds;
  read_item(given, "declared_classes", extras.declared_classes);
  read_item(given, "monotone", extras.monotone);
  read_item(given, "ordinal", extras.ordinal);
  read_item(given, "class_weights", extras.class_weights);
  read_item(given, "folds", folds);
  for (const auto& [learnt, held] : folds) {
    extras.folds.push_back(
        {{learnt.data(), learnt.data() + learnt.size()}, {held.data(), held.data() + held.size()}});
  }
  return extras;
}

}  // namespace sapwood::python
