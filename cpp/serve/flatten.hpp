// Lays a model out for prediction on a GPU.
#pragma once

#include "model/flat_trees.hpp"
#include "model/model.hpp"

namespace sapwood {

// Throws if a GPU cannot run this kind of model.
FlatTrees flatten(const Model& model);

}  // namespace sapwood
