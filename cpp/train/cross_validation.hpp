// Several boosters, each with validation rows of its own, that take their rounds together.
//
// On a small table, threads would mostly wait for each other within a round. So there each fold's
// round is one thread's task.
#pragma once

#include <deque>

#include "train/boosting_run.hpp"

namespace sapwood::train {

class CrossValidation {
 public:
  // It is finished once `patience` rounds have not improved the mean of the first metric.
  // `by_fold` has settings that are each fold's own, or is empty.
  CrossValidation(Context& context, const BoostingSetup& setup, const BoostingConfig& config,
                  const TrainingSet& training, std::span<const Validation> folds, double patience,
                  std::span<const Parameters> by_fold = {});

  bool finished() const;
  void step();

  size_t rounds_done() const { return rounds_done_; }
  size_t best_round() const { return best_round_; }

  // The first metric's best mean, negated if higher is better.
  double best_loss() const { return best_loss_; }

  // The last round's means over the folds.
  const MetricValues& metrics() const { return means_; }

  // As Booster::pin_scores.
  void pin_scores();

  const std::deque<BoostingRun>& runs() const { return runs_; }

 private:
  Context& context_;
  std::deque<Context> fold_contexts_;  // if the folds run side by side
  std::deque<BoostingRun> runs_;
  double patience_;
  size_t rounds_done_ = 0, best_round_ = 0;
  double best_loss_ = kInfinity;
  MetricValues means_;
};

}  // namespace sapwood::train
