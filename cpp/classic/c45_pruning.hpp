// C4.5's pruning, on a pessimistic estimate of each leaf's errors.
#pragma once

#include "classic/quinlan.hpp"

namespace sapwood::quinlan {

struct Pruning {
  double confidence = 0.25;
  bool raises = true;  // subtree raising: a node's heaviest branch may replace it
};

// The upper confidence bound on the errors of a leaf.
class PessimisticError {
 public:
  explicit PessimisticError(double confidence);

  double estimate(double weight, double errors) const {
    return is_zero(weight) ? 0 : errors + extra(weight, errors);
  }

 private:
  double extra(double weight, double errors) const;

  double log_confidence_;
  double z_;
};

// Turns into a leaf each subtree that makes no fewer training errors than its root alone would.
void collapse(GrowingNode& root);

void prune(Context& context, const Problem& problem, GrowingNode& root, Cases cases,
           Pruning pruning);

}  // namespace sapwood::quinlan
