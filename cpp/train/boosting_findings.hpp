// What a booster's fit adds to Model::findings: its score on validation rows beside a constant's,
// the constant columns, and any leak.
#pragma once

#include "train/boosting_run.hpp"

namespace sapwood::train {

class BoostingFindings {
 public:
  // Every worker must make one. The run must outlive it.
  BoostingFindings(Context& context, const Job& job, const BoostingRun& run);

  // These replace any of the same names in a model that the run has made. The leak check takes a
  // call on every worker.
  void record(Model& model, bool checks_for_leak) const;

 private:
  std::vector<double> read_bins(FeatureId feature, std::span<const RowId> rows) const;

  Context& context_;
  const BoostingRun& run_;
  Device* device_;
  Parameters fixed_;  // those that no round changes

  // A callback may ask for the model after every round, and the suspects seldom change.
  mutable std::vector<FeatureId> suspects_;
  mutable Parameters leak_;
};

}  // namespace sapwood::train
