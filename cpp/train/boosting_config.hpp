// A booster's settings while some are still "auto".
#pragma once

#include <set>

#include "learn/boost_settings.hpp"

namespace sapwood::train {

class BoostingConfig {
 public:
  // Checks all that can be checked with no rows.
  BoostingConfig(Parameters given, Goal goal);

  // With its untuned default for each "auto" that has not been picked, and no metrics or lists.
  const BoostSettings& untuned() const { return untuned_; }

  // Whether the caller left this to the tuner.
  bool is_auto(const std::string& name) const { return automatic_.contains(name); }
  bool shape_is_auto() const;

  // A custom loss may hold something for each row, so it cannot be tried on some of them.
  bool needs_tuning() const {
    return !given_.contains("n_estimators") && untuned_.booster == BoosterKind::kTree &&
           !is_custom_;
  }

  bool constrains_interactions() const;

  // Whether the tuner may make this one of so many columns the "id_feature".
  bool may_pick_id(FeatureId id, size_t columns) const;
  std::vector<int> monotone_signs(size_t columns) const;
  const Value& monotonic_cst() const { return constraints_.at("monotonic_cst"); }

  // As take_transform_settings gives them.
  const Parameters& transform_settings() const { return transform_settings_; }

  // Whether the loss or a metric may be the caller's own. In a trial neither is.
  bool may_use_custom_functions() const;

  void set(const Parameters& picked);

  // Under a warm start, "auto" is what the model has.
  void follow(const Model& earlier);

  // The settings for one booster. The lists are put in `recorded`, as the model is to keep them.
  BoostSettings resolve(Goal goal, size_t columns, BoostExtras custom, Parameters& recorded) const;

  // Those settings as a model records them, without the constraints.
  Parameters in_force() const;

 private:
  bool can_go_on_with_blend(const Model& earlier) const;

  Goal goal_;
  Parameters given_, constraints_, transform_settings_, recorded_quantile_;
  std::vector<double> quantiles_;
  std::set<std::string> automatic_;
  bool is_custom_;
  BoostSettings untuned_;
};

}  // namespace sapwood::train
