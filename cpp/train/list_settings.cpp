#include "train/list_settings.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "train/setting_text.hpp"

namespace sapwood::train {

const Declaration kClassWeight{
    "class_weight",
    {},
    {.words = {"balanced"}, .lists = "dict or list", .none = true},
    "Multiplies the weight of each class's rows, in training and in any validation. A dict is by "
    "label, and a list is in the order of `classes_`. With several targets, give a list with a "
    "dict for each. \"balanced\" gives every class the same total weight."};

const Declaration kMonotonicCst{
    "monotonic_cst",
    {},
    {.lists = "list or dict", .none = true},
    "Monotonic constraints: 1 where the prediction must not fall as a column rises, -1 where it "
    "must not rise, and otherwise 0. A list has one for each column, and a dict is by column. With "
    "two classes they apply to the probability of the second."};

const Declaration kInteractionCst{
    "interaction_cst",
    {},
    {.words = {"pairwise", "no_interactions"}, .lists = "list of groups or dict", .none = true},
    "Interaction constraints: the columns on any path of a tree must all be in one group. The "
    "columns that no group lists make one more group. With ``{\"groups\": [...], \"unlisted\": "
    "\"alone\"}`` each of those is a group of its own, and with \"unused\" no tree splits on "
    "them."};

const Declaration kOrdinalFeatures{
    "ordinal_features",
    {},
    {.lists = "list of str, int or bool", .none = true},
    "The categorical columns in which only neighbouring levels may merge. By default, those whose "
    "type is ordered. A missing value may join any group, or stay alone."};

const Declaration kQuantile{"quantile",
                            0.5,
                            {.reals = Bounds{0, 1, true, true}, .lists = "list of float"},
                            "The level of the quantile loss or the expectile loss. A rising list "
                            "gives a prediction for each level, and they never cross."};

std::vector<int> take_monotone(Parameters& settings, const std::string& prefix, size_t columns,
                               Parameters& recorded) {
  const std::string name = prefix + "monotonic_cst";
  const Value value = take(settings, name);
  if (is_none(value)) return {};
  const std::vector<double> numbers = parse_list(name, value);
  const auto is_sign = [](double x) { return x == -1 || x == 0 || x == 1; };
  if (numbers.size() != columns || !std::ranges::all_of(numbers, is_sign))
    fail(name, " must hold -1, 0 or 1 for each of the ", columns, " columns.");
  std::vector<int> signs;
  for (const double sign : numbers) signs.push_back(static_cast<int>(sign));
  recorded["monotonic_cst"] = format_list(signs, text<int>);
  return signs;
}

// As in scikit-learn, the columns that no group lists make one more group by default. The learner
// never splits on a column that is in no group.
void take_interactions(Parameters& settings, size_t columns, BoostExtras& extras,
                       Parameters& recorded) {
  const char* const name = "interaction_cst";
  const Value value = take(settings, name);
  if (is_none(value)) return;
  if (is_word(value, "no_interactions") || is_word(value, "pairwise")) {
    extras.most_interacting = is_word(value, "pairwise") ? 2 : 1;
    recorded[name] = text("\"", std::get<std::string>(value), "\"");
    return;
  }
  ListReader in(name, value, R"([[0, 1], [2]], or {"groups": [[0, 1]], "unlisted": "alone"})");
  const bool has_rule = in.takes("{");
  if (has_rule) in.expect(R"("groups":)");
  auto groups = in.list([&] { return to_columns(in.numbers(), name, columns); });
  bool is_alone = false, is_unused = false;
  if (has_rule) {
    in.expect(","), in.expect(R"("unlisted":)");
    is_alone = in.takes(R"("alone")"), is_unused = !is_alone && in.takes(R"("unused")");
    if (!is_alone && !is_unused) in.expect(R"("together")");
    in.expect("}");
  }
  in.finish();

  std::vector<uint8_t> is_listed(columns);
  for (const std::vector<FeatureId>& group : groups) {
    for (const FeatureId id : group) is_listed[id] = true;
  }
  groups.emplace_back();
  for (FeatureId id = 0; id < columns && !is_unused; ++id) {
    if (!is_listed[id]) (is_alone ? groups.emplace_back() : groups.back()).push_back(id);
  }
  std::erase(groups, std::vector<FeatureId>());
  if (groups.empty()) fail(name, " leaves no column to split on.");
  recorded[name] = format_list(groups, format_integers);
  extras.interactions = std::move(groups);
}

std::vector<double> take_quantiles(Parameters& settings, Parameters& recorded) {
  const char* const name = "quantile";
  settings.try_emplace(name, kQuantile.fallback.value);
  const Value value = take(settings, name);
  const auto* one = std::get_if<double>(&value);
  const bool is_list = std::holds_alternative<std::string>(value);
  const auto levels = is_list ? parse_list(name, value) : std::vector{one ? *one : kNaN};
  bool rises = !levels.empty() && levels.back() < 1;
  for (double below = 0; const double level : levels) rises &= std::exchange(below, level) < level;
  if (!rises) fail(name, " must be a number between 0 and 1, or a rising list of them.");
  const auto format = [](double level) { return format_real(level); };
  recorded[name] = is_list ? format_list(levels, format) : format(levels[0]);
  return levels;
}

std::vector<FeatureId> to_columns(std::span<const double> positions, std::string_view name,
                                  size_t columns) {
  std::set<FeatureId> distinct;
  for (const double position : positions) {
    if (!(position >= 0 && position < double(columns) && position == std::trunc(position)))
      fail(name, " holds ", position, ", but the columns are from 0 to ", columns - 1, ".");
    distinct.insert(static_cast<FeatureId>(position));
  }
  return {distinct.begin(), distinct.end()};
}

}  // namespace sapwood::train
