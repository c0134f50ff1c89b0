// The settings of a single tree that are lists, from a dict that may have any of them.
#pragma once

#include "bindings.hpp"
#include "classic/problem.hpp"

namespace sapwood::python {

inline TreeExtras to_extras(const py::dict& given) {
  TreeExtras extras;
  std::vector<std::pair<Contiguous<RowId>, Contiguous<RowId>>> folds;
  const auto read = [&]<class T>(const char* name, T& field) {
    if (given.contains(name)) field = given[name].cast<T>();
  };
  read("declared_classes", extras.declared_classes);
  read("monotone", extras.monotone);
  read("ordinal", extras.ordinal);
  read("class_weights", extras.class_weights);
  read("folds", folds);
  for (const auto& [learnt, held] : folds) {
    extras.folds.push_back(
        {{learnt.data(), learnt.data() + learnt.size()}, {held.data(), held.data() + held.size()}});
  }
  return extras;
}

}  // namespace sapwood::python
