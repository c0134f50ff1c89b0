// Weighs the members of a blend by their raw scores for held-out rows.
//
// This is greedy ensemble selection (Caruana and others 2004): each step adds the candidate, which
// may be in the blend already, with which the mean of the scores has the least loss. Its few,
// coarse weights overfit less than optimized ones.
#pragma once

#include "train/cross_validation.hpp"

namespace sapwood::train {

// For each fold, the raw scores of this worker's held-out rows.
using FoldScores = std::vector<std::vector<double>>;

// The held-out loss of any scores, as a trial would report it. Every worker must call its methods.
class HeldOutLoss {
 public:
  // The folds count in proportion to their weights.
  HeldOutLoss(Context& context, const CrossValidation& folds, std::vector<double> weights);

  // It is negated if the metric is better when higher.
  double of(const FoldScores& scores) const;

 private:
  struct Fold {
    Fold(Context& context, const BoostingRun& run);

    CodedTargets coded;
    Targets targets;  // which borrows from `coded`
    Link link;
    size_t outputs;
    std::vector<double> parameters;
  };

  Context& context_;
  Metric metric_;
  std::deque<Fold> folds_;
  std::vector<double> weights_;
};

struct BlendOption {
  const FoldScores* scores;
  double size;
};

struct BlendWeights {
  std::vector<double> weights;  // by option. They sum to 1
  double loss, size;
};

// The blend has at most `most_members`, whose sizes add up to at most `most_size`. Some option must
// be that small.
BlendWeights choose_weights(const HeldOutLoss& loss, std::span<const BlendOption> options,
                            size_t most_members, double most_size);

}  // namespace sapwood::train
