#include "train/transform_settings.hpp"

#include "base/error.hpp"
#include "train/list_settings.hpp"
#include "train/setting_text.hpp"

namespace sapwood::train {
namespace {

const Accepted kColumns{.flags = true, .words = {"auto"}, .lists = "list of str, int or bool"};

constexpr Doc kCalendarDoc =
    "The date columns from which the hour, weekday, day of the month, month and day of the year "
    "are derived, and the days between each two. \"auto\" or True is all of them, and False is "
    "none. A part is left out if it is constant, or if the rows do not repeat its cycle. Trees "
    "split on the date itself as well.";

constexpr Doc kTextDoc =
    "The columns of free text, which is learnt from by its words and not as categories. \"auto\" "
    "or True tells them from codes by their values, and False takes all text as categories.";

bool is_list(const Value& value) {
  return std::holds_alternative<std::string>(value) && !is_word(value, "auto");
}

}  // namespace

Parameters take_transform_settings(Parameters& settings, bool by_default, Declarations* declared) {
  Parameters given;
  for (const char* name : kTransformSettings) given.insert(settings.extract(name));
  ParameterReader in(std::move(given), declared);
  const Value fallback = by_default ? Value("auto") : Value(false);
  in.read({kCalendarSetting, fallback, kColumns, kCalendarDoc});
  in.read({kTextSetting, fallback, kColumns, kTextDoc});
  Parameters taken = in.finish();
  for (auto& [name, value] : taken) {
    if (value == Value(true)) value = std::string("auto");
    if (is_list(value) && parse_list(name, value).empty()) value = false;
  }
  return taken;
}

std::set<size_t> listed_columns(const Parameters& taken, const char* name, size_t columns) {
  const Value value = value_of(taken, name);
  if (!is_list(value)) return {};
  const std::vector<FeatureId> ids = to_columns(parse_list(name, value), name, columns);
  return {ids.begin(), ids.end()};
}

Detection detection_for(const Parameters& taken, size_t columns) {
  return {{true, listed_columns(taken, kCalendarSetting, columns)},
          {is_word(taken.at(kTextSetting), "auto"), listed_columns(taken, kTextSetting, columns)}};
}

Value listing(const std::vector<FeatureId>& columns) {
  return columns.empty() ? Value(false) : Value(format_integers(columns));
}

// What was saved before there were such settings has no transforms.
Parameters settled_transform_settings(const Parameters& taken, const Parameters& recorded,
                                      size_t columns, std::string_view owner) {
  Parameters settled;
  for (const char* name : kTransformSettings) {
    settled[name] = recorded.contains(name) ? recorded.at(name) : Value(false);
    if (is_word(taken.at(name), "auto")) continue;
    if (listed_columns(taken, name, columns) != listed_columns(settled, name, columns))
      fail(name, " is not what ", owner, " was made with. Leave it at 'auto'.");
  }
  return settled;
}

}  // namespace sapwood::train
