// A tree as NumPy arrays, for reading. TreeArrays in src/sapwood/_core.pyi describes them.
#pragma once

#include "bindings.hpp"
#include "model/tree.hpp"

namespace sapwood::python {

py::dict arrays_of(const Tree& tree);

}  // namespace sapwood::python
