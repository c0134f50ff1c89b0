#include "train/tuned_lists.hpp"

#include <cmath>

#include "learn/blend.hpp"
#include "train/list_settings.hpp"
#include "train/setting_text.hpp"

namespace sapwood::train {
namespace {

constexpr Bounds kWeights{1e-6, 1};
constexpr double kWeightTolerance = 0.02;  // in their sum, so that thirds may be written as 0.33

void require_few(size_t crosses) {
  if (crosses > kMaxCrosses)
    fail(kCrossSetting, " asks for over ", kMaxCrosses,
         " columns, which is the limit. List fewer.");
}

// Two columns, and an operation or none.
std::vector<Cross> read_pair(ListReader& in) {
  double positions[2];
  in.expect("["), positions[0] = in.number(), in.expect(","), positions[1] = in.number();
  const std::vector<FeatureId> columns = to_columns(positions, kCrossSetting, kLargestCount);
  if (columns.size() < 2) fail(kCrossSetting, " pairs column ", columns[0], " with itself.");
  std::vector<Cross> crosses = all_crosses(columns);
  if (in.takes(",")) {
    ParameterReader operation({{"an operation in cross_features", in.word()}});
    crosses = {crosses[operation.choice(
        "an operation in cross_features", {},
        {std::begin(kCrossOperationNames), std::end(kCrossOperationNames)}, kInternal)]};
  }
  in.expect("]");
  return crosses;
}

BlendMember to_member(Parameters given, size_t members) {
  Parameters own;
  for (const std::string name : {"weight", "rounds", kCrossSetting}) {
    if (given.contains(name)) own["a blend member's " + name] = take(given, name);
  }
  ParameterReader in(std::move(own));
  return {in.real("a blend member's weight", 1 / double(members), kWeights, kInternal),
          in.count("a blend member's rounds", 1, {1}, kInternal),
          in.limit("a blend member's cross_features", {}, 0, kInternal).value_or(kNoLimit),
          std::move(given)};
}

}  // namespace

std::vector<Cross> all_crosses(std::span<const FeatureId> columns) {
  std::vector<Cross> crosses;
  for (size_t first = 0; first < columns.size(); ++first) {
    for (const FeatureId second : columns.subspan(first + 1)) {
      for (uint8_t operation = 0; operation < kCrossOperations; ++operation)
        crosses.push_back({{columns[first], second}, CrossOperation(operation)});
      require_few(crosses.size());
    }
  }
  return crosses;
}

std::vector<Cross> parse_crosses(const Value& written) {
  if (!std::holds_alternative<std::string>(written)) return {};
  ListReader in(kCrossSetting, written, R"([0, 1, 2], or [[0, 1, "ratio"], [1, 2]])");
  std::vector<double> columns;
  const auto pairs = in.list([&] {
    if (in.is_next("[")) return read_pair(in);
    columns.push_back(in.number());
    return std::vector<Cross>();
  });
  in.finish();
  const std::vector<FeatureId> distinct = to_columns(columns, kCrossSetting, kLargestCount);
  if (distinct.size() == 1) fail(kCrossSetting, " lists one column, which makes no pair.");
  std::vector<Cross> crosses = all_crosses(distinct);
  for (const std::vector<Cross>& some : pairs) {
    for (const Cross& cross : some) {
      if (std::ranges::count(crosses, cross) == 0) crosses.push_back(cross);
      require_few(crosses.size());
    }
  }
  return crosses;
}

Value format_crosses(std::span<const Cross> crosses) {
  if (crosses.empty()) return false;
  return format_list(crosses, [](const Cross& cross) {
    return text("[", cross.inputs.first, ", ", cross.inputs.second, ", \"",
                kCrossOperationNames[size_t(cross.operation)], "\"]");
  });
}

std::vector<BlendMember> parse_blend(const Value& written) {
  if (!std::holds_alternative<std::string>(written)) return {};
  ListReader in(kBlendSetting, written, R"([{"weight": 0.5}, {"weight": 0.5, "max_depth": 8}])");
  const std::vector<Parameters> all = in.list([&] { return in.object(); });
  in.finish();
  if (all.size() > kMaxBlendMembers)
    fail("blend has ", all.size(), " members, but the limit is ", kMaxBlendMembers, ".");
  for (const char* name : {"weight", "rounds"}) {
    const auto has_it = [&](const Parameters& member) { return member.contains(name); };
    if (std::ranges::any_of(all, has_it) && !std::ranges::all_of(all, has_it))
      fail("blend gives '", name, "' for only some members. Give it for all of them, or none.");
  }
  std::vector<BlendMember> members;
  for (const Parameters& given : all) members.push_back(to_member(given, all.size()));
  double total = 0;
  for (const BlendMember& member : members) total += member.weight;
  if (!members.empty() && std::abs(total - 1) > kWeightTolerance)
    fail("blend's weights add up to ", total, ", but they must add up to 1.");
  return members;
}

Value format_blend(std::span<const BlendMember> members) {
  if (members.empty()) return {};
  return format_list(members, [](const BlendMember& member) {
    Parameters all = member.changes;
    all["weight"] = member.weight, all["rounds"] = int64_t(member.rounds);
    if (member.crosses != kNoLimit) all[kCrossSetting] = int64_t(member.crosses);
    return format_object(all);
  });
}

}  // namespace sapwood::train
