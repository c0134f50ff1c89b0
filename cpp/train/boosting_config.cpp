#include "train/boosting_config.hpp"

#include <algorithm>

#include "learn/blend.hpp"
#include "train/list_settings.hpp"
#include "train/setting_text.hpp"
#include "train/transform_settings.hpp"
#include "train/tuned_lists.hpp"

namespace sapwood::train {
namespace {

constexpr int64_t kRoundsUnderEarlyStopping = 1000;

// The two tuned lists are recorded in one form, however they were written.
BoostSettings read(Parameters settings, Goal goal, BoostExtras extras) {
  extras.crosses = parse_crosses(value_of(settings, kCrossSetting));
  extras.blend = parse_blend(value_of(settings, kBlendSetting));
  BoostSettings all = read_boost_settings(std::move(settings), goal, std::move(extras));
  all.in_force[kCrossSetting] = format_crosses(all.extras.crosses);
  all.in_force[kBlendSetting] = format_blend(all.extras.blend);
  settings_of_members(all);  // which checks them
  return all;
}

}  // namespace

// The number of classes is not known until rows of weight 0 are left out. Two allow every setting.
BoostingConfig::BoostingConfig(Parameters given, Goal goal)
    : goal_{goal.classes > 0 ? 2u : 0u, 1, goal.ranks},
      given_(std::move(given)),
      is_custom_(is_word(value_of(given_, "loss"), "custom")) {
  quantiles_ = take_quantiles(given_, recorded_quantile_);
  for (const char* name : {"monotonic_cst", "interaction_cst"})
    constraints_[name] = take(given_, name);
  transform_settings_ = take_transform_settings(given_, true);
  if (value_of(given_, kCrossSetting) == Value(true)) given_.erase(kCrossSetting);
  Declarations declared;
  read_boost_settings({}, goal_, {}, &declared);
  for (const auto& [name, fallback, accepted, doc] : declared) {
    if (fallback.kind != Default::kTuned) continue;
    if (given_.contains(name) && !is_word(given_[name], "auto")) continue;
    given_.erase(name);
    automatic_.insert(name);
  }
  set({});
  // Tuning scales the rounds to the rate that it picks, which such a member would not follow.
  for (const BlendMember& member : untuned_.extras.blend) {
    if (member.changes.contains("learning_rate")) automatic_.erase("learning_rate");
  }
  if (!untuned_.loss.descriptor->uses("quantile")) recorded_quantile_.clear();
  if (untuned_.early_stopping && is_auto("n_estimators"))
    set({{"n_estimators", kRoundsUnderEarlyStopping}});
}

bool BoostingConfig::shape_is_auto() const {
  return std::ranges::all_of(kShapeSettings, [&](const char* name) { return is_auto(name); });
}

bool BoostingConfig::constrains_interactions() const {
  return !is_none(constraints_.at("interaction_cst"));
}

std::vector<int> BoostingConfig::monotone_signs(size_t columns) const {
  Parameters constraints = constraints_, unused;
  return take_monotone(constraints, "", columns, unused);
}

bool BoostingConfig::may_pick_id(FeatureId id, size_t columns) const {
  const std::vector<int> signs = monotone_signs(columns);
  return is_auto("id_feature") && is_auto("cold_start_rounds") && !constrains_interactions() &&
         (signs.empty() || signs[id] == 0);
}

bool BoostingConfig::may_use_custom_functions() const {
  return is_custom_ || !is_none(value_of(given_, "metrics"));
}

void BoostingConfig::set(const Parameters& picked) {
  for (const auto& [name, value] : picked) given_[name] = value;
  Parameters settings = given_;
  settings.erase("metrics");  // they may name the caller's own, which come with the rows
  BoostExtras extras;
  if (is_custom_) extras.loss = [](auto...) {};
  untuned_ = read(std::move(settings), goal_, std::move(extras));
}

// Not if the members would overrule a setting that the caller has changed since.
bool BoostingConfig::can_go_on_with_blend(const Model& earlier) const {
  const auto is_new = [&](const auto& change) {
    const std::string& name = change.first;
    return !is_auto(name) && value_of(untuned_.in_force, name) != value_of(earlier.settings, name);
  };
  const auto overrules = [&](const BlendMember& member) {
    return std::ranges::any_of(member.changes, is_new);
  };
  return untuned_.booster == BoosterKind::kTree && untuned_.uses_bins() &&
         std::ranges::none_of(parse_blend(value_of(earlier.settings, kBlendSetting)), overrules);
}

void BoostingConfig::follow(const Model& earlier) {
  Parameters picked;
  for (const std::string& name : automatic_) {
    if (!given_.contains(name) && earlier.settings.contains(name))
      picked[name] = earlier.settings.at(name);
  }
  for (const char* name : kShapeSettings) {
    if (!shape_is_auto()) picked.erase(name);
  }
  if (untuned_.method != SplitMethod::kHist) picked.erase("split_noise");
  if (!untuned_.uses_bins() &&
      std::holds_alternative<std::string>(value_of(picked, kCrossSetting))) {
    fail(
        "warm_start needs trees with split_method='hist' for the model's cross features. Or make "
        "the first fit with cross_features=False.");
  }
  if (!can_go_on_with_blend(earlier)) picked.erase(kBlendSetting);
  set(picked);
}

BoostSettings BoostingConfig::resolve(Goal goal, size_t columns, BoostExtras extras,
                                      Parameters& recorded) const {
  if (const FeatureId id = untuned_.id_feature; id != kNone && id >= columns)
    fail("id_feature is ", id, ", but the columns are from 0 to ", columns - 1, ".");
  for (const Cross& cross : untuned_.extras.crosses) {
    if (const FeatureId id = cross.inputs.second; id >= columns)
      fail(kCrossSetting, " holds ", id, ", but the columns are from 0 to ", columns - 1, ".");
  }
  Parameters constraints = constraints_;
  extras.quantiles = quantiles_;
  extras.monotone = take_monotone(constraints, "", columns, recorded);
  take_interactions(constraints, columns, extras, recorded);
  recorded.insert(recorded_quantile_.begin(), recorded_quantile_.end());
  return read(given_, goal, std::move(extras));
}

Parameters BoostingConfig::in_force() const {
  Parameters all = untuned_.in_force;
  all.insert(transform_settings_.begin(), transform_settings_.end());
  all.insert(recorded_quantile_.begin(), recorded_quantile_.end());
  return all;
}

}  // namespace sapwood::train
