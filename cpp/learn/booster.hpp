// Gradient boosting, one round at a time.
//
// The caller runs the loop, so that it can report progress or stop between any two rounds. A round
// that throws leaves the earlier ones whole: model() still works, though step() no longer does.
#pragma once

#include <optional>

#include "learn/device.hpp"
#include "learn/tree_fitter.hpp"

namespace sapwood {

inline constexpr const char* kBoostingFamily = "gradient_boosting";

class Booster {
 public:
  // Workers of one fit pass the same settings, binning and classes, and their own rows.
  Booster(Context& context, BoostSettings settings, Binning binning, Classes classes,
          LabelledRows training, std::optional<LabelledRows> validation, Device* device = nullptr);
  Booster(const Booster&) = delete;

  // Whether all the rounds are done, or early stopping has ended them.
  bool finished() const;
  void step();

  size_t rounds_done() const { return trees_.size() / objective_.outputs(); }
  const History& history() const { return history_; }

  // The rounds done so far, or under early stopping those up to the best.
  Model model() const;

 private:
  std::vector<Extent> compute_gradients();
  std::vector<std::pair<std::string, double>> evaluate();

  Context& context_;
  const BoostSettings settings_;
  const Binning binning_;
  const Classes classes_;
  const Targets targets_;
  const Objective objective_;
  std::optional<Targets> validation_targets_;
  std::unique_ptr<Engine> engine_;
  std::optional<TreeFitter> fitter_;

  std::vector<Tree> trees_;
  History history_;
  size_t best_rounds_ = 0;
  double best_value_ = 0;
  bool in_round_ = false;
};

}  // namespace sapwood
