#include "train/blend_candidate.hpp"

#include <cmath>

#include "train/setting_text.hpp"
#include "train/tuned_lists.hpp"

namespace sapwood::train {

Parameters blend_of(std::vector<WeightedCandidate> weighted, const Parameters& untuned) {
  std::ranges::stable_sort(weighted, std::greater(), &WeightedCandidate::weight);
  Parameters blend = weighted[0].settings;
  for (const auto& [settings, weight, rounds] : weighted) {
    if (has_statistics(settings)) blend["category_statistics"] = true;
    if (cross_count(settings) > cross_count(blend)) blend[kCrossSetting] = cross_count(settings);
  }
  const Parameters all = with(untuned, blend);
  std::vector<BlendMember> members;
  for (const auto& [settings, weight, rounds] : weighted) {
    const Parameters own = with(untuned, settings);
    BlendMember& member = members.emplace_back(BlendMember{weight, rounds});
    std::ranges::set_difference(own, all, std::inserter(member.changes, member.changes.end()));
    if (member.changes.erase(kCrossSetting) > 0) member.crosses = size_t(cross_count(settings));
    const auto is_changed = [&](const char* name) { return member.changes.contains(name); };
    if (std::ranges::none_of(kShapeSettings, is_changed)) continue;
    for (const char* name : kShapeSettings) member.changes[name] = own.at(name);
  }
  blend[kBlendSetting] = format_blend(members);
  return blend;
}

size_t members_of(const Parameters& candidate) {
  return std::max<size_t>(parse_blend(value_of(candidate, kBlendSetting)).size(), 1);
}

double rounds_of_members(const Value& blend) {
  double total = 0;
  for (const BlendMember& member : parse_blend(blend)) total += double(member.rounds);
  return total;
}

Value with_rounds_shared(const Value& blend, size_t rounds) {
  std::vector<BlendMember> members = parse_blend(blend);
  const double factor = double(rounds) / rounds_of_members(blend);
  for (BlendMember& member : members)
    member.rounds = size_t(std::max(std::nearbyint(factor * double(member.rounds)), 1.0));
  return format_blend(members);
}

}  // namespace sapwood::train
