// Gradient boosting, one round at a time.
//
// The caller runs the loop, so that it can report progress or stop between any two rounds. A round
// that throws leaves the earlier ones intact: model() still works, but step() throws.
#pragma once

#include <optional>

#include "learn/rounds.hpp"

namespace sapwood {

inline constexpr const char* kBoostingFamily = "gradient_boosting";

// The setting in which a linear model records its rounds, since it has no trees to count.
inline constexpr const char* kRoundsSetting = "rounds";

// Each metric's name and value.
using MetricValues = std::vector<std::pair<std::string, double>>;

// The arrays and bins are borrowed, and must outlive the booster. A TableSource need not.
struct BoostRows {
  Features features;
  RawTargets targets;
  RowExtras extras = {};
};

struct BoostData {
  std::shared_ptr<const Binning> binning;
  std::vector<Classes> classes;
  BoostRows training;
  std::optional<BoostRows> validation = {};
  const Model* earlier = nullptr;   // for a warm start
  std::vector<RowId> new_ids = {};  // the validation rows that get only the cold-start rounds
};

// Chooses a table's bins. For a warm start they include the thresholds of the `earlier` model.
std::shared_ptr<const Binning> binning_for(Context& context, const BoostSettings& settings,
                                           TableSource& source, Schema schema, const Model* earlier,
                                           Device* device);

size_t rounds_of(const Model& model);

class Booster {
 public:
  // Workers of one fit pass the same settings, binning and classes, and their own rows.
  Booster(Context& context, BoostSettings settings, BoostData data, Device* device = nullptr);
  Booster(const Booster&) = delete;

  // Whether all the rounds are done, or early stopping has ended them.
  bool finished() const;
  void step();

  size_t rounds_done() const { return rounds_done_; }
  const BoostSettings& settings() const { return settings_; }
  const Objective& objective() const { return objective_; }
  const Binning& binning() const { return *binning_; }
  const std::optional<Targets>& validation_targets() const { return validation_targets_; }

  // The last round's metrics, those of the validation rows first.
  const MetricValues& metrics() const { return metrics_; }

  // The rounds done so far, or under early stopping those up to the best.
  Model model() const;

  // model()'s predictions for the validation rows, by row. Empty unless it is a regressor.
  std::vector<double> validation_predictions() const;

  // For the tuner. Keeps the validation rows' raw scores as they are now. From then on they, and
  // not a later round's, are what kept_scores and validation_predictions give.
  void pin_scores();
  std::vector<double> kept_scores() const;

 private:
  MetricValues evaluate();
  std::span<const double> scores(RowSet rows);
  DeviceScores* device_scores(RowSet rows, const Targets& targets) const;
  void update_served_scores(size_t rounds);
  void log();
  void note_if_best();
  void keep_scores();
  void copy_scores();
  bool is_validated_regressor() const;

  Context& context_;
  BoostSettings settings_;
  const std::shared_ptr<const Binning> binning_;
  const std::vector<Classes> classes_;
  const Targets targets_;
  const Objective objective_;
  std::optional<Targets> validation_targets_;
  std::unique_ptr<DerivedTable> derived_;
  std::unique_ptr<Rounds> rounds_;

  size_t rounds_done_ = 0;
  History history_;
  MetricValues metrics_;
  size_t best_rounds_ = 0;
  double best_value_ = 0;
  std::vector<double> kept_scores_;  // of the validation rows under model(), unless on a GPU
  bool has_pinned_scores_ = false;
  bool has_new_ids_ = false;  // on any worker
  std::vector<RowId> new_ids_;
  std::vector<double> served_scores_;  // of the validation rows, if there are new ids among them
  bool in_round_ = false;
};

}  // namespace sapwood
