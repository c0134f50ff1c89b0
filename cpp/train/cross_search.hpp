// Ranks the cross features that a table could have, by what a short fit gains from them.
//
// That fit sees only a fold's training rows. Ranked on all the rows, even crosses of noise would
// seem to help on the held-out ones.
#pragma once

#include "train/boosting_run.hpp"

namespace sapwood::train {

class CrossSearch {
 public:
  // `shape` has the settings of the short fits' trees. It finds nothing if `is_late` becomes true.
  // Every worker must call it, and they must agree on that.
  CrossSearch(Context& context, const BoostingSetup& setup, const TrainingSet& training,
              std::span<const Validation> folds, const Parameters& shape,
              FunctionRef<bool()> is_late);

  bool empty() const { return pooled_.empty(); }

  // At most `count`, from the best on: by one fold, or by them all.
  std::vector<Cross> best(size_t count, std::optional<size_t> fold = {}) const;

  struct Gain {
    Cross cross;
    double gain;
  };

 private:
  std::vector<std::vector<Gain>> by_fold_;
  std::vector<Gain> pooled_;
};

}  // namespace sapwood::train
