// Trees to and from NumPy arrays. TreeArrays and BinaryTreeArrays in src/sapwood/_core.pyi describe
// them.
#pragma once

#include "bindings.hpp"
#include "model/model.hpp"

namespace sapwood::python {

py::dict arrays_of(const Tree& tree);

// How a model's trees or parts make up its answer, as Assembly in the same file describes.
py::dict assembly_of(const Model& model);

// Another library's tree. The arrays may come from a damaged file, so none of them is trusted.
Tree binary_tree_of(const py::dict& arrays, const Schema& schema);

// The nodes that `apply` gave, by row and tree, as they are numbered depth first.
Contiguous<py::ssize_t> in_preorder(const Model& model, const Contiguous<int32_t>& leaves);

}  // namespace sapwood::python
