// The split gain that every boosting method and device uses, in units of the quantized gradients.
//
// A node with gradient sum G and Hessian sum H scores T(G)^2 / (H + l2), where T is soft
// thresholding by l1. A split's gain is its children's scores minus the node's.
#pragma once

#include "base/maths.hpp"
#include "kernels/split_noise.hpp"

namespace sapwood {

struct SplitRules {
  double l1 = 0;
  double l2 = 0;
  double min_rows = 1;     // in each child
  double min_hessian = 0;  // in each child; positive whenever l2 is 0
  double min_gain = 0;
  double gradient_variance = 0;  // of a gradient sum, per unit of Hessian
  SplitNoise split_noise = {};

  // Under monotone constraints: the direction that a split's values must take, and bounds on them.
  bool bounded = false;
  int sign = 0;
  double lower = -kInfinity;
  double upper = kInfinity;
};

// The sums on one side of a split, held exactly in doubles.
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

SAPWOOD_INLINE bool are_large_enough(Side left, Side right, const SplitRules& rules) {
  return (smaller(left.rows, right.rows) >= rules.min_rows) &
         (smaller(left.h, right.h) >= rules.min_hessian);
}

// The children's joint score, or 0 if either is too small. Swapping them changes no bit of it.
SAPWOOD_INLINE double split_score(Side left, Side right, const SplitRules& rules) {
  const double left_g = shrunk(left.g, rules.l1), left_h = left.h + rules.l2;
  const double right_g = shrunk(right.g, rules.l1), right_h = right.h + rules.l2;
  const double score =
      (left_g * left_g * right_h + right_g * right_g * left_h) / (left_h * right_h);
  return are_large_enough(left, right, rules) ? score : 0.0;
}

SAPWOOD_INLINE double node_score(Side node, const SplitRules& rules) {
  const double g = shrunk(node.g, rules.l1);
  return g * g / (node.h + rules.l2);
}

// Whether split_score could reach `to_beat`, found with no division.
SAPWOOD_INLINE bool may_reach(Side left, Side right, double l2, double to_beat) {
  const double left_h = left.h + l2, right_h = right.h + l2;
  return left.g * left.g * right_h + right.g * right.g * left_h >
         to_beat * (1 - 0x1p-40) * (left_h * right_h);
}

// The node's Newton step, within the bounds.
SAPWOOD_INLINE double bounded_step(Side node, const SplitRules& rules) {
  const double size = shrunk(node.g, rules.l1) / (node.h + rules.l2);
  return clamped(node.g > 0 ? -size : size, rules.lower, rules.upper);
}

// The score of a node that takes this step. For the unbounded one it is node_score.
SAPWOOD_INLINE double step_score(Side node, double step, const SplitRules& rules) {
  return -(2 * (node.g * step + rules.l1 * magnitude(step)) + (node.h + rules.l2) * step * step);
}

// A cut's score. With `Bounded` it is the node's own score plus the gain within the bounds, or 0 if
// the constraints forbid the cut.
template <bool Bounded>
SAPWOOD_INLINE double cut_score(Side left, Side node, const SplitRules& rules) {
  const Side right = node - left;
  if constexpr (!Bounded) return split_score(left, right, rules);
  const double left_step = bounded_step(left, rules), right_step = bounded_step(right, rules);
  const double gain = step_score(left, left_step, rules) + step_score(right, right_step, rules) -
                      step_score(node, bounded_step(node, rules), rules);
  const bool allowed = are_large_enough(left, right, rules) & (gain > 0) &
                       (left_step != right_step) & (rules.sign * (right_step - left_step) >= 0);
  return allowed ? node_score(node, rules) + gain : 0.0;
}

SAPWOOD_INLINE double cut_score(Side left, Side node, const SplitRules& rules) {
  return rules.bounded ? cut_score<true>(left, node, rules) : cut_score<false>(left, node, rules);
}

// What a split's score must exceed. The margin keeps rounding error from passing for a gain.
SAPWOOD_INLINE double min_split_score(Side node, const SplitRules& rules) {
  return node_score(node, rules) * (1 + 0x1p-48) + rules.min_gain;
}

// The gain of a cut with this score, or 0 if it is too little for a split.
SAPWOOD_INLINE double cut_gain(double score, Side node, const SplitRules& rules) {
  const double own = node_score(node, rules), least = min_split_score(node, rules);
  return score > least ? score - own : 0.0;
}

// A cut's merit under split noise (see split_noise.hpp), or 0 if it gains too little for a split.
SAPWOOD_INLINE double cut_merit(double score, int64_t left_rows, Side node,
                                const SplitRules& rules) {
  const double merit =
      rules.split_noise.merit(score - node_score(node, rules), static_cast<uint32_t>(left_rows));
  return score > min_split_score(node, rules) ? merit : 0.0;
}

}  // namespace sapwood
