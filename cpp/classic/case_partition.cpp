#include "classic/case_partition.hpp"

#include <numeric>

namespace sapwood {

Cases Branch::gather() const {
  if (shared.empty()) return own;
  std::vector<Case> all;
  all.reserve(size());
  all.assign(own.items.begin(), own.items.end());
  for (const Case& each : shared) all.push_back({each.row, each.label, each.weight * share});
  return Cases(std::move(all));
}

CasePartition::CasePartition(Cases cases, std::span<const uint32_t> branches, size_t count)
    : cases_(std::move(cases)), starts_(count + 3) {
  const auto group = [&](size_t i) { return std::min<size_t>(branches[i], count); };
  for (size_t i = 0; i < branches.size(); ++i) ++starts_[group(i) + 2];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  const std::vector<Case> before(cases_.items.begin(), cases_.items.end());
  for (size_t i = 0; i < branches.size(); ++i) cases_.items[starts_[group(i) + 1]++] = before[i];
  for (size_t index = 0; index < count; ++index) weights_.push_back(weight_of(own(index)));
}

Branch CasePartition::branch(size_t index, double share) const {
  Branch branch{cases_, share > 0 ? shared() : std::span<const Case>(), share};
  branch.own.items = slice(index);
  return branch;
}

}  // namespace sapwood
