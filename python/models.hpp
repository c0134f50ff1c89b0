// sapwood._core.Model wraps a Predictor. Its methods are bound in three files, by job.
#pragma once

#include "bindings.hpp"
#include "serve/predictor.hpp"

namespace sapwood::python {

using ModelClass = py::class_<Predictor>;

void bind_model_builders(ModelClass& model);
void bind_prediction(py::module_& module, ModelClass& model);

}  // namespace sapwood::python
