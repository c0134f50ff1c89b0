// The gradient sketch from which a tree with vector leaves gets its structure.
//
// Such a tree would ideally be grown on every output's gradients, at the cost of a histogram for
// each. It is grown on one random projection of them instead (SketchBoost; Iosipoi and Vakhrushev,
// 2022). The square of a node's projected sum is on average the sum of the outputs' squares, and
// each round draws a new direction. The leaves' values come from the gradients themselves.
#pragma once

#include "kernels/gradients.hpp"
#include "learn/objective.hpp"

namespace sapwood {

// The weights of each output's gradient and Hessian. Those of the gradients have a mean square
// of 1.
std::vector<Gradient> random_projection(const Objective& objective, RandomKey key);

}  // namespace sapwood
