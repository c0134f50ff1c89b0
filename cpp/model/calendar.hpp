// The transforms of dates and times: one column's calendar parts, and the days between two columns.
// The setting `calendar_features` turns them on.
//
// An evaluator gets nanoseconds less the column's origin, so each transform has a copy of that.
#pragma once

#include "base/maths.hpp"
#include "model/transform.hpp"

namespace sapwood {

// Saved in model files: add to the list, and never renumber it.
enum class CalendarPart : uint8_t {
  kHour = 0,       // 0 to 23
  kWeekday = 1,    // 0 is Monday
  kDay = 2,        // of the month, from 1
  kMonth = 3,      // from 1
  kDayOfYear = 4,  // from 1
};
inline constexpr size_t kCalendarParts = 5;

// A zone's offset from UTC at every instant. With no offsets it is UTC.
struct TimeZone {
  std::vector<int64_t> transitions = {};  // ascending, in seconds since 1970 UTC
  std::vector<int32_t> offsets = {};      // seconds east: before the first, and from each one on

  bool operator==(const TimeZone&) const = default;
};

struct Calendar {
  static constexpr const char* kName = "calendar parts";

  InputColumns inputs = {};
  std::vector<double> origins = {};  // of the input
  std::vector<uint8_t> parts = {};   // by output: a CalendarPart
  TimeZone zone = {};

  bool operator==(const Calendar&) const = default;

  static void for_each_array(auto& self, const auto& visit) {
    visit("origins", self.origins);
    visit("parts", self.parts);
    visit("transitions", self.zone.transitions);
    visit("offsets", self.zone.offsets);
  }

  bool is_valid(const Schema& schema) const;
  uint32_t width() const { return static_cast<uint32_t>(parts.size()); }
  std::string name(const std::string& input_names, uint32_t output) const;

  // A wall-clock time in the proleptic Gregorian calendar.
  struct LocalTime {
    static constexpr int64_t kDaySeconds = 86'400, kEraDays = 146'097;  // an era is 400 years
    static constexpr int64_t kEpochDay = 719'468;  // 1 January 1970, counted from 1 March 0000

    const uint8_t* parts;  // null for a missing time
    int64_t seconds;       // since 1970

    SAPWOOD_INLINE static int64_t modulo(int64_t a, int64_t b) { return (a % b + b) % b; }

    // Years are counted from March, so that a leap day is the last of its year.
    SAPWOOD_INLINE double operator[](uint32_t output) const {
      if (!parts) return kNaN;
      const auto part = CalendarPart{parts[output]};
      const int64_t clock = modulo(seconds, kDaySeconds), days = (seconds - clock) / kDaySeconds;
      if (part == CalendarPart::kHour) return double(clock / 3600);
      if (part == CalendarPart::kWeekday) return double(modulo(days + 3, 7));
      const auto in_era = static_cast<uint32_t>(modulo(days + kEpochDay, kEraDays));
      const uint32_t century = (4 * in_era + 3) / uint32_t{kEraDays};
      const uint32_t in_century = in_era - century * 36'524;
      const uint32_t year = (4 * in_century + 3) / 1461, day = in_century - year * 1461 / 4;
      const uint32_t month = (5 * day + 2) / 153;
      if (part == CalendarPart::kDay) return day - (153 * month + 2) / 5 + 1;
      if (part == CalendarPart::kMonth) return (month + 2) % 12 + 1;
      const bool is_leap = year % 4 == 0 && (year > 0 || century == 0);
      return month >= 10 ? day - 305 : day + 60 + is_leap;
    }
  };

  struct Evaluator {
    double origin;
    const uint8_t* parts;
    const int64_t* transitions;
    const int32_t* offsets;
    uint32_t offset_count;

    SAPWOOD_INLINE int32_t offset_at(int64_t instant) const {
      if (offset_count == 0) return 0;
      uint32_t first = 0;
      for (uint32_t count = offset_count; count > 1; count -= count / 2)
        first += transitions[first + count / 2 - 1] <= instant ? count / 2 : 0;
      return offsets[first];
    }

    // Subtracting the origin, or adding it back, may round a whole second down. So the time is
    // first raised by that much.
    SAPWOOD_INLINE LocalTime operator()(double value, double) const {
      const double rounded = (value + origin) / 1e9;
      const double seconds = rounded + larger(magnitude(rounded), magnitude(value) / 1e9) * 0x1p-52;
      if (!(magnitude(seconds) < 0x1p48)) return {nullptr, 0};
      const int64_t nearest = nearest_integer(seconds);
      const int64_t instant = nearest - (exact_double(nearest) > seconds);
      return {parts, instant + offset_at(instant)};
    }
  };

  Evaluator evaluator(const auto& address_of) const {
    return {origins[0], address_of(parts), address_of(zone.transitions), address_of(zone.offsets),
            static_cast<uint32_t>(zone.offsets.size())};
  }
};

// The days from the first column's time to the second's, to the microsecond.
struct DateDifference {
  static constexpr const char* kName = "date differences";

  InputColumns inputs = {};
  std::vector<double> origins = {};  // of the inputs

  bool operator==(const DateDifference&) const = default;

  static void for_each_array(auto& self, const auto& visit) { visit("origins", self.origins); }

  bool is_valid(const Schema& schema) const;
  uint32_t width() const { return 1; }
  std::string name(const std::string& input_names, uint32_t output) const;

  struct Evaluator {
    double between_origins;

    SAPWOOD_INLINE OneOutput operator()(double first, double second) const {
      const double micros = (second - first + between_origins) / 1e3;
      const bool has_fraction = magnitude(micros) < 0x1p51;
      return {(has_fraction ? exact_double(nearest_integer(micros)) : micros) / 864e8};
    }
  };

  Evaluator evaluator(const auto&) const { return {origins[1] - origins[0]}; }
};

}  // namespace sapwood
