// Tail probabilities, as natural logarithms so that they never underflow. They use only the
// portable arithmetic of base/maths.hpp.
#pragma once

#include "base/types.hpp"

namespace sapwood {

double log_chi_square_tail(double statistic, double dof);
double log_f_tail(double statistic, double dof, double residual_dof);

// The z >= 0 that a standard normal value exceeds with this probability, of at most a half.
double normal_quantile_above(double log_probability);

// The number of ways to merge `categories` into `groups`, which is Bonferroni's multiplier.
enum class Scale {
  kNominal,   // any may merge
  kOrdinal,   // only neighbours
  kFloating,  // only neighbours, and the last with any
};
double log_groupings(Scale scale, size_t categories, size_t groups);

}  // namespace sapwood
