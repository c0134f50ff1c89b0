#include "table/time_text.hpp"

#include <algorithm>
#include <limits>

namespace sapwood {
namespace {

constexpr std::string_view kMonths[] = {"January",   "February", "March",    "April",
                                        "May",       "June",     "July",     "August",
                                        "September", "October",  "November", "December"};
constexpr std::string_view kWeekdays[] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                          "Friday", "Saturday", "Sunday"};
constexpr std::string_view kPlaceholders[] = {
    "na",  "n/a",     "n.a.",   "#n/a", "<na>",       "nan",
    "nat", "null",    "none",   "\\n",  "0000-00-00", "0000-00-00 00:00:00",
    "tbd", "missing", "unknown"};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }
bool is_letter(char c) { return lower(c) >= 'a' && lower(c) <= 'z'; }

bool same_letters(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, lower, lower);
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

// Each function that finds what it looks for moves past it.
class Cursor {
 public:
  explicit Cursor(std::string_view text) : rest_(trimmed(text)) {}

  bool at_end() const { return rest_.empty(); }
  char peek() const { return at_end() ? '\0' : rest_[0]; }
  size_t digits_ahead() const { return run_of(is_digit); }

  bool take(std::string_view word) {
    const bool is_next = same_letters(rest_.substr(0, word.size()), word);
    if (is_next) rest_.remove_prefix(word.size());
    return is_next;
  }
  bool take(char mark) { return take({&mark, 1}); }

  void skip_spaces() {
    while (peek() == ' ') rest_.remove_prefix(1);
  }

  // From `least` to `most` digits, or else -1.
  int number(size_t least, size_t most) {
    const size_t count = std::min(digits_ahead(), most);
    if (count < least) return -1;
    int value = 0;
    for (const char digit : rest_.substr(0, count)) value = 10 * value + (digit - '0');
    rest_.remove_prefix(count);
    return value;
  }

  // The place, from 1, of the name of which the next word is three letters or more; or else 0.
  int name(std::span<const std::string_view> names) {
    const std::string_view word = rest_.substr(0, run_of(is_letter));
    for (size_t i = 0; word.size() >= 3 && i < names.size(); ++i) {
      if (same_letters(word, names[i].substr(0, word.size())) && take(word)) return int(i) + 1;
    }
    return 0;
  }

 private:
  size_t run_of(bool (*belongs)(char)) const {
    return static_cast<size_t>(std::ranges::find_if_not(rest_, belongs) - rest_.begin());
  }

  std::string_view rest_;
};

struct Date {
  int year = -1, month = -1, day = -1;
  bool is_basic = false;  // ISO 8601's format with no separators

  bool is_valid() const {
    if (year < 1 || month < 1 || month > 12 || day < 1) return false;
    return day <= 28 || days_since_epoch(year, month, day) < days_since_epoch(year, month + 1, 1);
  }
};

// POSIX reads two digits as 1969 to 2068, and much other software as 1950 to 2049. Only the years
// on which they agree have one reading.
int full_year(int year) {
  return year < 0 || (year >= 50 && year < 69) ? -1 : year + (year < 50 ? 2000 : 1900);
}

int read_year(Cursor& in) {
  return in.digits_ahead() == 2 ? full_year(in.number(2, 2)) : in.number(4, 4);
}

Date read_year_first(Cursor& in) {
  Date date{in.number(4, 4)};
  const char mark = in.peek();
  if (!in.take('-') && !in.take('/') && !in.take('.')) return {};
  const size_t least = mark == '.' ? 2 : 1;  // 2021.3.4 is a version
  const bool has_full_month = in.digits_ahead() == 2;
  date.month = in.number(least, 2);
  if (mark == '-' && has_full_month && in.at_end()) date.day = 1;
  if (in.take(mark)) date.day = in.number(least, 2);
  return date;
}

Date read_month_name_first(Cursor& in) {
  Date date{.month = in.name(kMonths)};
  if (in.take(' ')) date.day = in.number(1, 2);
  if (in.take(", ") || in.take(' ')) date.year = in.number(4, 4);
  return date;
}

Date read_date(Cursor& in, DateOrder order) {
  const size_t digits = in.digits_ahead();
  if (digits == 0) return read_month_name_first(in);
  if (digits == 4) return read_year_first(in);
  if (digits == 8) return {in.number(4, 4), in.number(2, 2), in.number(2, 2), true};
  const int first = in.number(1, 2);
  const char mark = in.peek();
  if (in.take('-') || in.take(' ')) {
    if (const int month = in.name(kMonths))
      return {in.take(mark) ? read_year(in) : -1, month, first};
    if (mark == ' ') return {};
  } else if (!in.take('/') && !in.take('.')) {
    return {};
  }
  const int second = in.number(1, 2);
  if (!in.take(mark)) return {};
  const bool is_short = in.digits_ahead() == 2;
  if (is_short && mark != '/') return {};  // 10.11.12 and 10-11-12 are more often codes
  if (order == DateOrder::kYearFirst && is_short && digits == 2)
    return {full_year(first), second, in.number(2, 2)};
  const int year = read_year(in);
  // The countries that write points put the day first.
  if (mark == '.' || order == DateOrder::kDayFirst) return {year, second, first};
  return order == DateOrder::kMonthFirst ? Date{year, first, second} : Date{};
}

// Adds a time of day. After ISO 8601's "T" the hour may stand alone.
bool read_clock(Cursor& in, ParsedTime& time, bool follows_t, bool is_basic) {
  int hour = in.number(follows_t ? 2 : 1, 2), minute = 0, second = 0;
  const auto has_next = [&] { return is_basic ? in.digits_ahead() > 0 : in.take(':'); };
  const bool has_minutes = has_next();
  if (has_minutes) minute = in.number(2, 2);
  if (has_minutes && has_next()) {
    second = in.number(2, 2);
    if (in.take('.') || in.take(',')) {
      if (in.digits_ahead() == 0) return false;
      for (int place = 0; place < 9; ++place)
        time.fraction = 10 * time.fraction + std::max(in.number(1, 1), 0);
      while (in.digits_ahead() > 0) in.number(1, 1);
    }
  }
  in.skip_spaces();
  if (const bool is_pm = in.take("pm"); is_pm || in.take("am")) {
    if (hour < 1 || hour > 12) return false;
    hour = hour % 12 + 12 * is_pm;
  } else if (!has_minutes && !follows_t) {
    return false;
  }
  if (hour < 0 || minute < 0 || minute > 59 || second < 0 || second > 59) return false;
  const int clock = 3600 * hour + 60 * minute + second;
  time.seconds += clock;
  return clock + (time.fraction > 0) <= kDaySeconds;
}

bool read_zone(Cursor& in, ParsedTime& time) {
  in.skip_spaces();
  if (in.at_end()) return true;
  time.kind = ColumnKind::kZonedTimestamp;
  if (in.take('z') || ((in.take("utc") || in.take("gmt")) && in.at_end())) return true;
  const int sign = in.take('+') ? 1 : in.take('-') ? -1 : 0, hours = in.number(2, 2);
  const auto next = [&] { return in.take(':') || in.digits_ahead() > 0 ? in.number(2, 2) : 0; };
  const int minutes = next(), seconds = next();
  time.offset = sign * (3600 * hours + 60 * minutes + seconds);
  time.seconds -= time.offset;
  return sign != 0 && hours >= 0 && hours < 24 && std::min(minutes, seconds) >= 0 &&
         std::max(minutes, seconds) < 60;
}

std::optional<ParsedTime> parse_in_order(std::string_view text, DateOrder order) {
  Cursor in(text);
  const int weekday = in.name(kWeekdays);
  if (weekday > 0 && !in.take(", ") && !in.take(' ')) return {};
  const Date date = read_date(in, order);
  if (!date.is_valid()) {
    ParsedTime clock{ColumnKind::kDuration};
    Cursor again(text);
    const bool is_clock = read_clock(again, clock, false, false) && again.at_end();
    return is_clock ? std::optional(clock) : std::nullopt;
  }
  const int64_t days = days_since_epoch(date.year, date.month, date.day);
  if (weekday > 0 && (days + 4 - weekday) % 7 != 0) return {};
  ParsedTime time{.seconds = days * kDaySeconds};
  const bool has_t = in.take('t');
  if (date.is_basic && !has_t) return {};  // eight digits alone are a number or a code
  if (has_t || in.take(' ') || in.take(", ")) {
    in.skip_spaces();
    if (!read_clock(in, time, has_t, date.is_basic) || !read_zone(in, time)) return {};
  }
  return in.at_end() ? std::optional(time) : std::nullopt;
}

const char* phrase_of_time(ColumnKind kind) {
  return kind == ColumnKind::kTimestamp        ? "dates or times with no time zone"
         : kind == ColumnKind::kZonedTimestamp ? "times with a time zone"
                                               : "durations or times of day";
}

}  // namespace

// Years are counted from March, so that a leap day is the last of its year. Month 13 is January.
int64_t days_since_epoch(int year, int month, int day) {
  const int64_t years = year - (month <= 2), months = (month + 9) % 12;
  return 365 * years + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5 + day -
         719'469;
}

bool is_placeholder(std::string_view text) {
  text = trimmed(text);
  const auto is_it = [&](std::string_view word) { return same_letters(text, word); };
  return text.find_first_not_of("-?./ ") == text.npos || std::ranges::any_of(kPlaceholders, is_it);
}

std::optional<ParsedTime> parse_time(std::string_view text, DateOrder order) {
  std::optional<ParsedTime> found = parse_in_order(text, order);
  if (found || order != DateOrder::kUnknown) return found;
  for (const DateOrder each : kDateOrders) {
    const std::optional<ParsedTime> reading = parse_in_order(text, each);
    if (found && reading && found != reading) return {};
    if (reading) found = reading;
  }
  return found;
}

std::string list_readings(std::string_view cell, std::span<const DateOrder> orders) {
  const char mark = cell.find('/') == cell.npos ? '-' : '/';
  std::string list;
  for (const DateOrder order : orders) {
    if (!parse_in_order(cell, order)) continue;
    Cursor in(cell);
    if (in.name(kWeekdays) > 0) in.take(','), in.skip_spaces();
    const Date date = read_date(in, order);
    if (!date.is_valid()) continue;
    const bool is_short = cell.find(mark + text(date.year)) == cell.npos;
    std::string format = order == DateOrder::kYearFirst  ? "%y/%m/%d"
                         : order == DateOrder::kDayFirst ? "%d/%m/"
                                                         : "%m/%d/";
    if (format.ends_with('/')) format += is_short ? "%y" : "%Y";
    std::ranges::replace(format, '/', mark);
    list += text(list.empty() ? "" : " or ", date.day, " ", kMonths[date.month - 1], " ", date.year,
                 " (", format, ")");
  }
  return list;
}

std::string why_unreadable(std::string_view cell, const Feature& feature) {
  if (const auto time = parse_time(cell, feature.date_order))
    return text(". Convert it, or train on ", phrase_of_time(time->kind), ".");
  const std::string readings = list_readings(cell);
  if (readings.empty()) return ". Write it in ISO 8601, make it missing, or train on text.";
  constexpr const char* kFix = ". Convert the column to dates, or write them as YYYY-MM-DD.";
  if (feature.date_order == DateOrder::kUnknown) return text(", which may be ", readings, kFix);
  constexpr const char* kFirst[] = {"", "day", "month", "year"};
  return text(", which does not have the ", kFirst[static_cast<size_t>(feature.date_order)],
              " first, as the text in training had", kFix);
}

Ticks read_times(std::span<const std::string> texts, const Feature& feature) {
  using Limits = std::numeric_limits<int64_t>;
  Ticks ticks;
  std::vector<std::optional<ParsedTime>> times(texts.size());
  bool needs_nanoseconds = false, all_fit = true;
  for (size_t i = 0; i < texts.size(); ++i) {
    const std::optional<ParsedTime> time = parse_time(texts[i], feature.date_order);
    if (time && time->kind == feature.kind) {
      times[i] = time;
      needs_nanoseconds |= time->fraction % 1000 != 0;
      all_fit &= time->nanoseconds() > Limits::min() && time->nanoseconds() <= Limits::max();
    } else if (!is_placeholder(texts[i])) {
      ticks.unreadable.push_back(i);
    }
  }
  if (needs_nanoseconds && all_fit) ticks.tick = 1;
  for (const std::optional<ParsedTime>& time : times) {
    ticks.counts.push_back(!time             ? Limits::min()
                           : ticks.tick == 1 ? static_cast<int64_t>(time->nanoseconds())
                                             : time->seconds * 1'000'000 + time->fraction / 1000);
  }
  return ticks;
}

}  // namespace sapwood
