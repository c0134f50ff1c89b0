// The one gain function, in the units of the rounded gradients.
//
// A node with gradient sum G and Hessian sum H scores T(G)^2 / (H + l2), where T shrinks G towards
// zero by l1. A split's gain is its children's scores less its own.
#pragma once

#include "base/maths.hpp"

namespace sapwood {

struct SplitRules {
  double l1 = 0;
  double l2 = 0;
  double min_rows = 1;     // in each child
  double min_hessian = 0;  // in each child; positive whenever l2 is 0
  double min_gain = 0;
  double noise = 0;  // the variance of a gradient sum, for each unit of Hessian
};

// Sums, held exactly in doubles.
struct Side {
  double g;
  double h;
  double rows;

  SAPWOOD_INLINE Side operator-(Side other) const {
    return {g - other.g, h - other.h, rows - other.rows};
  }
};

// |T(g)|.
SAPWOOD_INLINE double shrunk(double g, double l1) { return larger(magnitude(g) - l1, 0.0); }

// The children's joint score, or 0 if either is too small. Swapping them changes no bit of it.
SAPWOOD_INLINE double split_score(Side left, Side right, const SplitRules& rules) {
  const double left_g = shrunk(left.g, rules.l1), left_h = left.h + rules.l2;
  const double right_g = shrunk(right.g, rules.l1), right_h = right.h + rules.l2;
  const double score =
      (left_g * left_g * right_h + right_g * right_g * left_h) / (left_h * right_h);
  const bool allowed = (smaller(left.rows, right.rows) >= rules.min_rows) &
                       (smaller(left.h, right.h) >= rules.min_hessian);
  return allowed ? score : 0.0;
}

SAPWOOD_INLINE double node_score(Side node, const SplitRules& rules) {
  const double g = shrunk(node.g, rules.l1);
  return g * g / (node.h + rules.l2);
}

// What a split's score must exceed. The margin keeps rounding error from passing for a gain.
SAPWOOD_INLINE double least_score(Side node, const SplitRules& rules) {
  return node_score(node, rules) * (1 + 0x1p-48) + rules.min_gain;
}

}  // namespace sapwood
