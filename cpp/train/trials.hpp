// Trial fits of candidate configurations, on one list of folds.
//
// A few candidates are compared at a high learning rate. The winner's rounds show how far the rate
// can be lowered within a budget, and one more trial at that rate finds the rounds. Every choice
// follows from the table's size and the held-out loss, so it is the same anywhere.
// docs/defaults.md gives the rules.
#pragma once

#include <chrono>

#include "train/tuner.hpp"

namespace sapwood::train {

struct Trial {
  Parameters candidate;
  double rate = 0;
  double loss = 0;    // the least, negated if the metric is better when higher
  size_t rounds = 0;  // that gave it
  std::string metric = {};
  std::vector<double> curve = {};  // the metric after each round
  std::optional<double> constant_score = {};
  HeldOutPredictions predictions = {};  // after the last round

  // Adds the metric after this many rounds, and what it compares with.
  void record(size_t round, Parameters& findings) const;
};

// What all the trials of one fit share.
struct TrialRows {
  Context& context;
  const BoostingSetup& setup;
  const TrainingSet& training;
  size_t all_rows;  // that the final fit will learn from
  double seconds;   // after which no trial goes on
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
};

class Trials {
 public:
  // `is_forward` says that the folds hold out later rows.
  Trials(const TrialRows& rows, std::vector<Validation> folds, bool is_forward = false);

  // The trial of the candidate that overfits least, and that of the winner. `fixed` is added to
  // each candidate. No trial is run twice.
  const Trial& first(const Parameters& fixed = {});
  const Trial& best(const Parameters& fixed = {});

  // Its best round comes after any "cold_start_rounds" that the candidate has.
  const Trial& trial(Parameters candidate);

  // Takes a trial from other folds for its best number of rounds, unless the loss soars before.
  Trial replay(const Trial& other);

  const std::vector<Validation>& folds() const { return folds_; }

  // The final fit's settings, with no calibration or findings. `best` becomes the trial that they
  // come from. They are empty if it showed nothing.
  Tuning finish(Trial& best);

 private:
  struct Limits {
    size_t least, most;  // rounds
    bool replays = false;
  };

  std::vector<Parameters> tree_shapes() const;
  bool may_use_target_statistics() const;
  bool has_vector_leaves(const Parameters& candidate) const;
  double budget(const Parameters& candidate) const;
  bool beats(const Trial& trial, const Trial& best) const;
  Trial run(Parameters candidate, double rate, Limits limits);
  bool is_late() const;

  const TrialRows& rows_;
  const BoostingConfig& config_;
  const std::vector<Validation> folds_;
  const bool is_forward_;
  bool has_dates_ = false;
  std::map<Parameters, Trial> done_;

  size_t trial_rows_, scores_, width_;
  double effective_rows_, held_out_rows_;
  std::vector<size_t> level_counts_;  // of the columns that are split by subset
  double column_share_;               // for each tree
  double budget_;                     // of rounds with a tree for each score; a whole number
  bool picks_vector_leaves_;
  double rate_;  // at which candidates are compared
};

// A candidate's setting for rounds that never use the id, however many there are.
inline constexpr int64_t kAllRounds = 1 << 30;

// `changes` takes precedence.
inline Parameters with(const Parameters& settings, Parameters changes) {
  changes.insert(settings.begin(), settings.end());
  return changes;
}

}  // namespace sapwood::train
