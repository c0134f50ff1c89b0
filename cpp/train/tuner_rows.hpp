// The rows that the tuner's trials learn from and hold out, and whether those could show anything.
#pragma once

#include "train/boosting_run.hpp"
#include "train/row_sample.hpp"

namespace sapwood::train {

struct TuningSample {
  TrainingSet set;     // that the trials learn from
  size_t all_rows;     // that have weight, in the job's training set
  RowMask drawn = {};  // from that set
  // The drawn rows of all the workers, binned as the final fit will bin them. It is also `set`,
  // unless the settings need the table's own values.
  TrainingSet binned = {};

  // Values for the rows of `binned`, as values for those of `set`.
  SharedArray<uint32_t> by_row_of_set(std::span<const uint32_t> values) const {
    return scatter(values, set.bins ? RowMask() : drawn);
  }

  std::vector<FoldMask> splitter_folds = {};  // the caller's, among the rows of `set`
};

// A context for rows that this worker has gathered: it has the same threads, and no other workers.
class SingleWorker {
 public:
  explicit SingleWorker(Context& context);

  Context& context() const { return *context_; }

 private:
  std::optional<Context> own_;
  Context* context_;
};

// As many of the job's training rows as trials need. With validation rows the trials learn from all
// the training rows, and the sample has only targets.
TuningSample draw_sample(Context& context, const BoostingSetup& setup);

// The reason that held-out rows could not tell candidates apart, or nothing.
std::string why_not_compare(Context& context, const DataSplit& split, const LossDescriptor& loss);

// The caller's last few folds, or else up to five that each hold out a fifth of `set`. That is the
// sample's, with the groups and the time to honour. It is for one worker.
std::vector<Validation> make_folds(Context& context, const BoostingSetup& setup,
                                   const TrainingSet& set, const TuningSample& sample);

// Kish's effective sample size: uneven weights make the rows count as fewer.
double effective_rows(Communicator& workers, const Subset& subset);

// How many raw scores a row has.
size_t scores_per_row(const DataSplit& split);

}  // namespace sapwood::train
