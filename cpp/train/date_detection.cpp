#include "train/date_detection.hpp"

#include <algorithm>
#include <map>

namespace sapwood::train {
namespace {

constexpr int kHour = 3600;
constexpr int kLastRuleYear = 2100;

// Summer time begins and ends on the first Sunday from a given day.
struct SummerTime {
  struct Switch {
    int month, day, hour;  // in standard time, or else in UTC
  };

  int least_offset, greatest_offset;  // of the region's standard times, in minutes
  int first_year, last_year;
  Switch begins, ends;
  bool in_utc = false;
};

constexpr SummerTime kSummerTimes[] = {
    {-60, 120, 1981, 1995, {3, 25, 1}, {9, 24, 1}, true},  // Europe
    {-60, 120, 1996, kLastRuleYear, {3, 25, 1}, {10, 25, 1}, true},
    {-600, -210, 1967, 1986, {4, 24, 2}, {10, 25, 1}},  // North America
    {-600, -210, 1987, 2006, {4, 1, 2}, {10, 25, 1}},
    {-600, -210, 2007, kLastRuleYear, {3, 8, 2}, {11, 1, 1}},
    {570, 600, 2008, kLastRuleYear, {10, 1, 2}, {4, 1, 2}},  // south-east Australia
    {720, 720, 2007, kLastRuleYear, {9, 24, 2}, {4, 1, 2}},  // New Zealand
};

TimeZone with_summer_time(int32_t standard) {
  std::map<int64_t, int32_t> changes;
  for (const SummerTime& rule : kSummerTimes) {
    if (standard < 60 * rule.least_offset || standard > 60 * rule.greatest_offset) continue;
    for (int year = rule.first_year; year <= rule.last_year; ++year) {
      const auto instant = [&](SummerTime::Switch at) {
        const int64_t from = days_since_epoch(year, at.month, at.day);
        const int64_t sunday = from + Calendar::LocalTime::modulo(3 - from, 7);
        return sunday * kDaySeconds + at.hour * kHour - (rule.in_utc ? 0 : standard);
      };
      changes[instant(rule.begins)] = standard + kHour;
      changes[instant(rule.ends)] = standard;
    }
  }
  TimeZone zone{{}, {standard}};
  for (const auto& [instant, offset] : changes)
    zone.transitions.push_back(instant), zone.offsets.push_back(offset);
  return checked_zone(zone);
}

int32_t offset_at(const TimeZone& zone, int64_t instant) {
  const auto after = std::ranges::upper_bound(zone.transitions, instant);
  return zone.offsets.empty() ? 0 : zone.offsets[size_t(after - zone.transitions.begin())];
}

// A column's values under one order of day, month and year.
struct Reading {
  DateOrder order;
  std::vector<ParsedTime> times = {};
  std::vector<std::string_view> texts = {};   // of the times
  std::vector<std::string_view> strays = {};  // neither times nor placeholders
};

// It gives up once the strays are a tenth of the values, which most text soon is.
Reading read_as(std::span<const std::string> values, DateOrder order) {
  Reading reading{order};
  for (const std::string& value : values) {
    if (const std::optional<ParsedTime> time = parse_time(value, order)) {
      reading.times.push_back(*time), reading.texts.push_back(value);
    } else if (!is_placeholder(value)) {
      reading.strays.push_back(value);
      if (10 * reading.strays.size() > values.size()) return {order, {}, {}, {reading.strays}};
    }
  }
  return reading;
}

// Codes such as 4821-07-12 may all be valid dates, but not of years that a table is likely to have.
bool has_likely_years(const Reading& reading) {
  const int64_t from = days_since_epoch(1600, 1, 1) * kDaySeconds;
  const int64_t to = days_since_epoch(2300, 1, 1) * kDaySeconds;
  const auto is_likely = [&](const ParsedTime& time) {
    return (time.seconds >= from && time.seconds < to) || time.seconds % kDaySeconds != 0;
  };
  return 2 * size_t(std::ranges::count_if(reading.times, is_likely)) > reading.times.size();
}

// A word among dates is a slip in a column of dates. Digits that make no date may instead show that
// the values are codes, so they must be far rarer.
bool has_only_slips(const Reading& reading) {
  const auto has_digit = [](std::string_view x) { return x.find_first_of("0123456789") != x.npos; };
  const size_t times_per_stray = std::ranges::any_of(reading.strays, has_digit) ? 100 : 10;
  return reading.strays.size() * times_per_stray <= reading.times.size();
}

constexpr const char* kOrCategories =
    ", or if the values are codes, name it in categorical_features.";

// `fitting` has the readings in which every value is a time.
void require_one_reading(const std::string& column, const std::vector<Reading>& fitting) {
  std::vector<DateOrder> orders;
  for (const Reading& each : fitting) orders.push_back(each.order);
  const Reading& first = fitting[0];
  for (size_t i = 0; i < first.times.size(); ++i) {
    const auto differs = [&](const Reading& other) { return other.times[i] != first.times[i]; };
    if (std::ranges::any_of(fitting, differs)) {
      fail(column, " holds '", first.texts[i], "', which may be ",
           list_readings(first.texts[i], orders),
           ", and no other value tells which. Convert the column to dates with the right format",
           kOrCategories);
    }
    if (first.times[i].kind != first.times[0].kind) {
      fail(column, " holds '", first.texts[0], "' and '", first.texts[i],
           "'. Give every time a date, and a time zone to all or none", kOrCategories);
    }
  }
}

}  // namespace

std::optional<DetectedDates> detect_dates(const std::string& column,
                                          std::span<const std::string> values, bool is_required) {
  std::vector<Reading> best;  // those with the most times
  for (const DateOrder order : kDateOrders) {
    Reading reading = read_as(values, order);
    if (!best.empty() && reading.times.size() > best[0].times.size()) best.clear();
    if (best.empty() || reading.times.size() == best[0].times.size())
      best.push_back(std::move(reading));
  }
  Reading& reading = best[0];
  if (!is_required && !(has_likely_years(reading) && has_only_slips(reading))) return {};
  if (!reading.strays.empty()) {
    fail(column, is_required ? " is in calendar_features" : " looks like dates", ", but holds '",
         reading.strays[0], "', which does not read as a date",
         is_required ? "" : " as the others do", ". Mend that value or make it missing",
         is_required ? ", or convert the column to dates." : kOrCategories);
  }
  if (reading.times.empty()) return {};
  require_one_reading(column, best);
  const ColumnKind kind = reading.times[0].kind;
  const bool is_zoned = kind == ColumnKind::kZonedTimestamp;
  return DetectedDates{kind, best.size() == 1 ? reading.order : DateOrder::kUnknown,
                       is_zoned ? zone_of_offsets(std::move(reading.times)) : TimeZone{}};
}

TimeZone zone_of_offsets(std::vector<ParsedTime> times) {
  const auto key = [](const ParsedTime& time) { return std::pair(time.seconds, time.offset); };
  std::ranges::sort(times, {}, key);
  times.erase(std::ranges::unique(times, {}, key).begin(), times.end());
  std::map<int32_t, size_t> counts;
  for (const ParsedTime& time : times) ++counts[time.offset];
  if (counts.empty()) return {};
  if (counts.size() == 2) {
    const TimeZone zone = with_summer_time(counts.begin()->first);
    const auto fits = [&](const ParsedTime& x) { return offset_at(zone, x.seconds) == x.offset; };
    if (std::ranges::all_of(times, fits)) return zone;
  }
  const auto count_of = [](const auto& entry) { return entry.second; };
  return checked_zone({{}, {std::ranges::max_element(counts, {}, count_of)->first}});
}

TimeZone checked_zone(const TimeZone& given) {
  const auto& [transitions, offsets] = given;
  if (std::max<size_t>(offsets.size(), 1) != transitions.size() + 1)
    fail("a time zone needs one more offset than it has transitions.");
  if (std::ranges::adjacent_find(transitions, std::greater_equal()) != transitions.end())
    fail("a time zone's transitions must be in ascending order.");
  TimeZone zone;
  for (size_t i = 0; i < offsets.size(); ++i) {
    if (offsets[i] <= -kDaySeconds || offsets[i] >= kDaySeconds)
      fail("a time zone's offset is ", offsets[i], " seconds, but it must be less than a day.");
    if (i > 0 && offsets[i] == offsets[i - 1]) continue;
    if (i > 0) zone.transitions.push_back(transitions[i - 1]);
    zone.offsets.push_back(offsets[i]);
  }
  return zone.offsets == std::vector<int32_t>{0} ? TimeZone{} : zone;
}

}  // namespace sapwood::train
