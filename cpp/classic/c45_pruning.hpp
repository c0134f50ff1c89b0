// C4.5's pruning, on a pessimistic estimate of each leaf's errors.
#pragma once

#include "classic/quinlan.hpp"

namespace sapwood::quinlan {

struct Pruning {
  double confidence = 0.25;
  bool raises = true;  // whether a node's heaviest branch may take its place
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

// Makes a leaf of each subtree that corrects none of its root's training errors.
void collapse(GrowingNode& root);

void prune(Context& context, const Problem& problem, GrowingNode& root, Cases cases,
           Pruning pruning);

}  // namespace sapwood::quinlan
