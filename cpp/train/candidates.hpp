// The configurations that the tuner tries, which follow from the table's shape and the effort.
//
// A candidate is a booster's settings, except that "cross_features" is a count: it gets that many
// of the best, which each fold ranks on its own rows.
#pragma once

#include "train/boosting_run.hpp"

namespace sapwood::train {

// What the choice of candidates goes by.
struct TableShape {
  TableShape(Context& context, const TrainingSet& training, const DataSplit& fold, size_t all_rows);

  size_t all_rows, trial_rows;  // that the final fit learns from, and that a trial does
  double effective_rows;        // of a trial
  size_t scores, width;
  std::vector<size_t> level_counts;  // of the columns that are split by subset
  bool has_dates = false, has_many_classes;
};

class Candidates {
 public:
  Candidates(const BoostingConfig& config, TableShape table);

  const TableShape& table() const { return table_; }
  double column_share() const { return column_share_; }  // for each tree

  // The one that overfits least.
  Parameters first() const;

  // The shapes of tree, of which the first is that of `first`.
  std::vector<Parameters> shapes() const;

  // The first shape on all the columns. It is deeper if the first candidate took many rounds:
  // `learning` is their number times the learning rate.
  Parameters second(double learning) const;

  // Those that are worth trying for a blend, because their errors differ from the others'. Most
  // get cross features, if the table has any.
  std::vector<Parameters> for_blend(bool has_crosses) const;

  bool may_use_statistics() const;
  bool may_try_tree_per_class() const;
  bool has_vector_leaves(const Parameters& candidate) const;

  // With more scores than this, vector leaves get fewer rounds and no deeper trees, which bounds
  // the model's size. They also get a lower L2 penalty, since a leaf then has few rows of any
  // class.
  static constexpr double kManyScores = 100;

 private:
  Parameters symmetric() const;
  Parameters leafwise() const;
  Parameters randomized() const;
  Parameters completed(Parameters shape) const;
  bool has_ids() const;
  bool allows_symmetric() const;

  const BoostingConfig& config_;
  const TableShape table_;
  const double column_share_;
  const bool picks_vector_leaves_;
};

// `changes` takes precedence.
inline Parameters with(const Parameters& settings, Parameters changes) {
  changes.insert(settings.begin(), settings.end());
  return changes;
}

int64_t cross_count(const Parameters& candidate);
bool has_statistics(const Parameters& candidate);

// Rounds to two significant digits.
double two_digits(double number);

}  // namespace sapwood::train
