#include "model/calendar.hpp"

#include <chrono>

#include "support/harness.hpp"
#include "support/rng.hpp"
#include "table/time_text.hpp"
#include "table/values.hpp"

namespace sapwood::test {
namespace {

namespace chrono = std::chrono;
using Parts = std::array<double, kCalendarParts>;

constexpr int64_t kSecond = 1'000'000'000, kYear = 31'556'952;

Parts by_chrono(int64_t seconds) {
  const chrono::sys_seconds time{chrono::seconds(seconds)};
  const chrono::sys_days day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(day);
  return {double(chrono::floor<chrono::hours>(time - day).count()),
          double(chrono::weekday(day).iso_encoding() - 1), double(unsigned(date.day())),
          double(unsigned(date.month())),
          double((day - chrono::sys_days(date.year() / 1 / 1)).count() + 1)};
}

// The time is rounded as read_values rounds it.
Parts by_calendar(Int128 nanoseconds, double origin, const TimeZone& zone = {}) {
  const Calendar calendar{{0}, {origin}, {0, 1, 2, 3, 4}, zone};
  const double value = exact_difference(nanoseconds, static_cast<Int128>(origin));
  const Calendar::LocalTime time = calendar.evaluator(HostAddress{})(value, kNaN);
  return {time[0], time[1], time[2], time[3], time[4]};
}

TEST(every_day_of_eight_centuries_has_the_parts_that_chrono_gives) {
  for (int64_t day = -146'097; day <= 146'097; ++day) {
    for (const int64_t seconds : {86'400 * day, 86'400 * day - 1})
      CHECK(by_calendar(Int128{seconds} * kSecond, 1.7e18) == by_chrono(seconds));
  }
}

TEST(a_whole_second_is_not_rounded_down_however_far_it_is_from_the_origin) {
  Rng random(0);
  const auto within = [&](int64_t size) { return random.between(-size, size); };
  for (const int64_t origin_years : {0, 60, 300, 9000}) {
    for (const int64_t years : {1, 60, 300, 30'000}) {
      for (int i = 0; i < 2000; ++i) {
        const auto origin =
            double(Int128{within(origin_years * kYear + 1)} * kSecond + within(kSecond));
        const int64_t hour = within(years * kYear) / 3600 * 3600;
        for (const int64_t seconds : {hour, hour - 1})
          CHECK(by_calendar(Int128{seconds} * kSecond, origin) == by_chrono(seconds));
      }
    }
  }
}

TEST(the_last_microsecond_of_a_day_is_in_that_day) {
  for (int64_t day = 0; day < 36'500; ++day) {
    const int64_t midnight = 86'400 * day;
    CHECK(by_calendar(Int128{midnight} * kSecond - 1000, 1.7e18) == by_chrono(midnight - 1));
  }
}

TEST(an_offset_holds_from_its_transition_on) {
  TimeZone zone{{}, {-3600}};
  for (int32_t count = 1; count < 20; ++count) {
    zone.transitions.push_back(1'000'000 * (count - 10)), zone.offsets.push_back(3600 * count);
    for (size_t i = 0; i < zone.transitions.size(); ++i) {
      const int64_t at = zone.transitions[i];
      CHECK(by_calendar(Int128{at - 1} * kSecond, 0, zone) == by_chrono(at - 1 + zone.offsets[i]));
      CHECK(by_calendar(Int128{at} * kSecond, 0, zone) == by_chrono(at + zone.offsets[i + 1]));
    }
  }
}

TEST(a_missing_or_infinite_time_has_no_parts) {
  const Calendar calendar{{0}, {0}, {0}};
  for (const double value : {kNaN, kInfinity, -kInfinity, 1e300})
    CHECK(std::isnan(calendar.evaluator(HostAddress{})(value, kNaN)[0]));
}

TEST(a_difference_is_exact_to_the_microsecond_within_decades_of_the_origins) {
  const DateDifference difference{{0, 1}, {1.7e18 + 256, 9e17 + 128}};
  const DateDifference::Evaluator days = difference.evaluator(HostAddress{});
  const auto read = [&](int64_t micros, size_t column) {
    return exact_difference(Int128{micros} * 1000, static_cast<Int128>(difference.origins[column]));
  };
  Rng random(0);
  for (int i = 0; i < 20'000; ++i) {
    const int64_t from = random.between(25 * kYear * 1'000'000, 60 * kYear * 1'000'000);
    const int64_t to = random.between(25 * kYear * 1'000'000, 60 * kYear * 1'000'000);
    CHECK(days(read(from, 0), read(to, 1))[0] == double(to - from) / 864e8);
  }
  for (int i = 0; i < 20'000; ++i) {  // and between whole days, over centuries
    const int64_t from = random.between(-25'000, 47'000), to = random.between(-25'000, 47'000);
    CHECK(days(read(from * 86'400'000'000, 0), read(to * 86'400'000'000, 1))[0] ==
          double(to - from));
  }
  CHECK(std::isnan(days(kNaN, 0)[0]) && std::isnan(days(0, kNaN)[0]));
}

TEST(text_is_a_date_only_if_chrono_has_that_date) {
  for (const int year : {1, 4, 100, 1600, 1900, 1969, 2000, 2023, 2024, 2100, 9999}) {
    for (int month = 0; month <= 13; ++month) {
      for (int day = 0; day <= 32; ++day) {
        const chrono::year_month_day date = chrono::year(year) / month / day;
        const std::string digits = text(10'000 + year).substr(1);
        const auto time = parse_time(text(digits, "-", month, "-", day), DateOrder::kUnknown);
        CHECK(time.has_value() == date.ok());
        if (time)
          CHECK(time->seconds ==
                chrono::sys_seconds(chrono::sys_days(date)).time_since_epoch().count());
      }
    }
  }
}

}  // namespace
}  // namespace sapwood::test
