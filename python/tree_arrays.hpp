// Trees to and from NumPy arrays. TreeArrays and BinaryTreeArrays in src/sapwood/_core.pyi describe
// them.
#pragma once

#include "bindings.hpp"
#include "model/model.hpp"

namespace sapwood::python {

py::dict arrays_of(const Tree& tree);

// The model's link, blend, transforms and parts. Assembly in _core.pyi describes them.
py::dict assembly_of(const Model& model);

// Another library's tree. The arrays may come from a damaged file, so none of them is trusted.
Tree binary_tree_of(const py::dict& arrays, const Schema& schema);

// Renumbers the nodes from `apply`, by row and tree, in depth-first preorder.
Contiguous<py::ssize_t> in_preorder(const Model& model, const Contiguous<int32_t>& leaves);

// The same renumbering as a table: each node's number, tree after tree, and where each tree starts.
py::tuple preorder_numbers(const Model& model);

}  // namespace sapwood::python
