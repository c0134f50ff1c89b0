// Lays out a ShapPlan for a GPU.
#pragma once

#include "model/shap_layout.hpp"
#include "serve/shap_plan.hpp"

namespace sapwood {

// False for linear terms, and for a vote of trees that divide rows among branches.
bool explains_on_gpu(const ShapPlan& plan);

// Throws unless explains_on_gpu(plan).
ShapLayout layout_of(const ShapPlan& plan, bool interactions, bool with_background);

}  // namespace sapwood
