// Dates and times written as text: the parser that schema inference and every predictor share.
//
// A date is 2021-03-04, 2021/3/4, 2021.03.04, 2021-03, 20210304T1030, 4.3.2021, 4 Mar 2021 or
// Mar 4, 2021; or, given a DateOrder, 04/03/2021, 04-03-2021 or 04/03/21. A time of day may follow,
// and then Z, UTC, GMT or an offset. A time of day alone is a duration. Nothing here depends on the
// host's locale or zone.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "table/schema.hpp"

namespace sapwood {

inline constexpr int64_t kSecondNanoseconds = 1'000'000'000, kDaySeconds = 86'400;

inline constexpr DateOrder kDateOrders[] = {DateOrder::kDayFirst, DateOrder::kMonthFirst,
                                            DateOrder::kYearFirst};

struct ParsedTime {
  ColumnKind kind = ColumnKind::kTimestamp;
  int64_t seconds = 0;   // since 1970, in UTC if it has a zone; or since midnight
  int32_t fraction = 0;  // in nanoseconds
  int32_t offset = 0;    // seconds east of UTC

  Int128 nanoseconds() const { return Int128{seconds} * kSecondNanoseconds + fraction; }

  bool operator==(const ParsedTime&) const = default;
};

// Days since 1970 in the proleptic Gregorian calendar.
int64_t days_since_epoch(int year, int month, int day);

// Whether the text stands for no value, as "", "n/a" and "0000-00-00" do.
bool is_placeholder(std::string_view text);

// With DateOrder::kUnknown, text that has several readings has none. It does not allocate.
std::optional<ParsedTime> parse_time(std::string_view text, DateOrder order);

// The readings of ambiguous text, as "3 April 2021 (%d/%m/%Y) or 4 March 2021 (%m/%d/%Y)".
std::string list_readings(std::string_view text, std::span<const DateOrder> orders = kDateOrders);

// Why this feature, a time, cannot take the text. It follows the words "holds 'text'".
std::string why_unreadable(std::string_view text, const Feature& feature);

// Values for a ColumnView of ValueType::kTicks.
struct Ticks {
  std::vector<int64_t> counts;     // by text; the least int64 if it is missing or unreadable
  int64_t tick = 1000;             // or 1, if some text needs nanoseconds and all fit
  std::vector<size_t> unreadable;  // the texts that are neither placeholders nor such times
};

// Reads texts as the values of a feature that is a time.
Ticks read_times(std::span<const std::string> texts, const Feature& feature);

}  // namespace sapwood
