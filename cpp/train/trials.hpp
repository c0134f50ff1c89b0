// Trial fits of candidate configurations, on one list of folds.
//
// A few candidates are compared at a high learning rate, and then blended. The winner's rounds show
// how far the rate can be lowered within a budget, and how many rounds the final fit then needs.
// Every choice follows from the table's size and the held-out loss, so it is the same anywhere.
// docs/defaults.md gives the rules.
#pragma once

#include <chrono>

#include "train/blend_search.hpp"
#include "train/candidates.hpp"
#include "train/cross_search.hpp"
#include "train/effort.hpp"
#include "train/tuner.hpp"

namespace sapwood::train {

struct Trial {
  Parameters candidate;
  double rate = 0;
  double loss = 0;    // the least, negated if the metric is better when higher
  size_t rounds = 0;  // that gave it
  double nodes = 0;   // in those rounds' trees
  std::string metric = {};
  std::vector<double> curve = {};  // the metric after each round
  std::optional<double> constant_score = {};
  HeldOutPredictions predictions = {};  // after the last round
  FoldScores scores = {};               // after the best, if it may join a blend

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

  // The trial of the candidate that overfits least, and that of the winner, which may be a blend.
  // `fixed` is added to each candidate. No trial is run twice.
  const Trial& first(const Parameters& fixed = {});
  const Trial& best(const Parameters& fixed = {});

  // The winner before any blend or cross features.
  const Trial& best_alone();

  // Its best round comes after any "cold_start_rounds" that the candidate has.
  const Trial& trial(Parameters candidate);

  // Takes a trial from other folds for its best number of rounds, unless the loss soars before.
  Trial replay(const Trial& other);

  const std::vector<Validation>& folds() const { return folds_; }

  // The final fit's settings, and in the findings what was tried. They are empty if the trial
  // showed nothing.
  Tuning finish(const Trial& best);

 private:
  struct Limits {
    size_t least, most;  // rounds
    bool replays = false;
  };

  using Pool = std::vector<const Trial*>;

  Trials(const TrialRows& rows, const DataSplit& first_fold, std::vector<Validation>& folds,
         bool is_forward);

  const Trial& best_alone(const Parameters& fixed, Pool& tried);
  bool may_cross();
  const Trial& blend(const Trial& winner, Pool pool);
  bool beats(const Trial& trial, const Trial& best) const;
  double budget(const Parameters& candidate) const;
  double growth() const;
  double final_rate(const Trial& trial) const;
  double final_rounds(const Trial& trial, double rate) const;
  const CrossSearch& crosses();
  Parameters settings_of(Parameters candidate, std::optional<size_t> fold);
  Trial run(Parameters candidate, double rate, Limits limits);
  bool is_late(double share = 1) const;

  const TrialRows& rows_;
  const BoostingConfig& config_;
  const EffortRules effort_;
  const std::vector<Validation> folds_;
  const bool is_forward_;
  const Candidates candidates_;
  double held_out_rows_;
  bool keeps_scores_;
  double budget_;  // of rounds with a tree for each score; a whole number
  double rate_;    // at which candidates are compared

  std::map<Parameters, Trial> done_;
  Pool order_;                               // in which those were run
  std::map<Parameters, const Trial*> best_;  // by `fixed`
  std::optional<CrossSearch> crosses_;
  std::optional<HeldOutLoss> held_out_loss_;
};

// A candidate's setting for rounds that never use the id, however many there are.
inline constexpr int64_t kAllRounds = 1 << 30;

}  // namespace sapwood::train
