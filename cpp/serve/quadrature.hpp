// Gauss-Legendre quadrature on [0, 1]. With n points it is exact below degree 2n.
#pragma once

#include <vector>

#include "base/types.hpp"

namespace sapwood {

// Some of a rule's points. Every place lies strictly inside the interval, and a spare one has no
// weight.
struct Points {
  static constexpr size_t kMost = 8;

  size_t count = 0;
  double at[kMost];
  double rest[kMost];  // 1 - at
  double weight[kMost];
};

// The rule of `count` points, in as few pieces as hold them.
std::vector<Points> gauss_legendre(size_t count);

}  // namespace sapwood
