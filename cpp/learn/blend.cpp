#include "learn/blend.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace sapwood {
namespace {

// The members share everything else: the bins, the loss and the constraints.
constexpr std::string_view kMemberSettings[] = {"learning_rate",
                                                "grow_policy",
                                                "max_depth",
                                                "max_leaf_nodes",
                                                "min_samples_leaf",
                                                "min_child_weight",
                                                "l1_regularization",
                                                "l2_regularization",
                                                "split_noise",
                                                "leaf_smoothing",
                                                "subsample",
                                                "max_features",
                                                "trend_interactions",
                                                "max_features_per_node",
                                                "max_features_per_level",
                                                "category_statistics"};

BoostSettings settings_of(const BlendMember& member, const BoostSettings& blend) {
  Parameters given = blend.in_force;
  const auto is_changed = [&](const char* name) { return member.changes.contains(name); };
  if (std::ranges::any_of(kShapeSettings, is_changed)) {
    for (const char* name : kShapeSettings) given.erase(name);
  }
  for (const auto& [name, value] : member.changes) {
    if (std::ranges::count(kMemberSettings, name) == 0)
      fail("blend has a member with '", name, "', which is no setting that members may differ in.");
    if (value == Value(std::string("auto")))
      fail("blend has a member whose ", name, " is 'auto'. Leave it out, to get the estimator's.");
    given[name] = value;
  }
  BoostExtras extras = blend.extras;
  extras.blend.clear();
  extras.crosses.resize(std::min(extras.crosses.size(), member.crosses));
  BoostSettings own = read_boost_settings(std::move(given), blend.loss.goal, std::move(extras));
  if (own.category_statistics && !blend.category_statistics)
    fail("blend has a member with category_statistics, so the estimator needs that too.");
  return own;
}

}  // namespace

std::vector<BoostSettings> settings_of_members(const BoostSettings& settings) {
  if (settings.extras.blend.empty()) return {settings};
  std::vector<BoostSettings> all;
  for (const BlendMember& member : settings.extras.blend)
    all.push_back(settings_of(member, settings));
  return all;
}

size_t BlendSchedule::next() const {
  size_t found = 0;
  for (size_t i = 1; i < members_.size(); ++i) {
    if ((2 * done_[i] + 1) * members_[found].rounds < (2 * done_[found] + 1) * members_[i].rounds)
      found = i;
  }
  return found;
}

void BlendSchedule::advance() {
  if (!members_.empty()) ++done_[next()];
}

}  // namespace sapwood
