#include "capi/settings.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "capi/setting_text.hpp"

namespace sapwood::capi {

Value take(Parameters& settings, const std::string& name) {
  auto found = settings.extract(name);
  return found ? std::move(found.mapped()) : Value();
}

bool take_class_weight(Parameters& settings, const std::string& name, bool classifies,
                       Parameters& recorded) {
  if (!classifies) return false;  // so the learner refuses it
  const Value value = take(settings, name);
  if (is_none(value)) return false;
  if (value != Value(std::string("balanced")))
    fail(name, " must be 'balanced' or None. For other weights, see sapwood_table_set_weights.");
  recorded["class_weight"] = value;
  return true;
}

std::vector<int> take_monotone(Parameters& settings, const std::string& name, size_t columns,
                               Parameters& recorded) {
  const Value value = take(settings, name);
  if (is_none(value)) return {};
  const std::vector<double> numbers = parse_list(name, value);
  const auto is_sign = [](double x) { return x == -1 || x == 0 || x == 1; };
  if (numbers.size() != columns || !std::ranges::all_of(numbers, is_sign))
    fail(name, " must hold -1, 0 or 1 for each of the ", columns, " columns.");
  std::vector<int> signs;
  for (const double sign : numbers) signs.push_back(static_cast<int>(sign));
  recorded["monotonic_cst"] = listed(signs, text<int>);
  return signs;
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

std::string listed_columns(std::span<const FeatureId> columns) {
  return listed(columns, text<FeatureId>);
}

}  // namespace sapwood::capi

using namespace sapwood;
using namespace sapwood::capi;

namespace {

// Far more than could be of use. It catches a negative number.
constexpr size_t kMostWorkers = 1 << 20;

template <class Make>
sapwood_status set(sapwood_settings* settings, const char* name, const Make& make) {
  return guarded([&] {
    given(settings, "settings")
        .values.insert_or_assign(std::string(given_text(name, "name")), Value(make()));
  });
}

}  // namespace

sapwood_status sapwood_settings_new(const char* family, sapwood_settings** settings) {
  return guarded_new(settings, [&] {
    const std::string name(given_text(family, "family"));
    ParameterReader({{"family", name}})
        .choice("family", 0,
                {"gradient_boosting", "id3", "c45", "cart", "chaid", "random_forest", "extra_trees",
                 "bagging", "adaboost"});
    return new sapwood_settings{name};
  });
}

void sapwood_settings_free(sapwood_settings* settings) { delete settings; }

sapwood_status sapwood_settings_set(sapwood_settings* settings, const char* name,
                                    const char* value) {
  return set(settings, name, [&] { return parse_value(given_text(value, "value")); });
}

sapwood_status sapwood_settings_set_integer(sapwood_settings* settings, const char* name,
                                            int64_t value) {
  return set(settings, name, [&] { return value; });
}

sapwood_status sapwood_settings_set_real(sapwood_settings* settings, const char* name,
                                         double value) {
  return set(settings, name, [&] { return value; });
}

sapwood_status sapwood_settings_set_progress(sapwood_settings* settings, sapwood_progress progress,
                                             void* user) {
  return guarded([&] {
    given(settings, "settings").progress = progress;
    settings->user = user;
  });
}

sapwood_status sapwood_settings_set_workers(sapwood_settings* settings, size_t rank, size_t size,
                                            sapwood_exchange exchange, void* user) {
  return guarded([&] {
    if (size == 0 || size > kMostWorkers)
      fail("size is ", size, ", but there must be from 1 to ", kMostWorkers, " workers.");
    if (rank >= size) fail("rank is ", rank, ", but it must be from 0 to ", size - 1, ".");
    if (size > 1 && exchange == nullptr) fail("exchange is NULL.");
    given(settings, "settings").workers = {rank, size, exchange, user};
  });
}
