// Gauss-Legendre quadrature on [0, 1]. With n points it is exact below degree 2n.
#pragma once

#include <vector>

#include "base/types.hpp"

namespace sapwood {

// Up to 8 of a rule's points. Every entry lies strictly inside the interval, and unused ones have
// weight 0.
struct QuadraturePoints {
  static constexpr size_t kMost = 8;

  size_t count = 0;
  double at[kMost];
  double rest[kMost];  // 1 - at
  double weight[kMost];
};

// The rule of `count` points, in as few groups as can hold them.
std::vector<QuadraturePoints> gauss_legendre(size_t count);

}  // namespace sapwood
