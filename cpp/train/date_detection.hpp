// Whether a column of text holds dates or times, judged by its distinct values.
//
// It does if all of them, placeholders aside, read as times of one kind under one order of day,
// month and year. If two orders fit, or only a very few values do not, it is an error. Any other
// text is left as it is, so that codes which resemble dates stay categories.
#pragma once

#include "model/calendar.hpp"
#include "table/time_text.hpp"

namespace sapwood::train {

struct DetectedDates {
  ColumnKind kind;
  DateOrder order;  // unknown, unless the values settle it
  TimeZone zone;
};

// `column` names the column in errors. With `is_required`, text that is not dates is an error.
std::optional<DetectedDates> detect_dates(const std::string& column,
                                          std::span<const std::string> values, bool is_required);

// The zone of times that carry only their offsets from UTC. If they change offset just as Europe,
// North America, Australia or New Zealand changes to summer time, it has those rules, which then
// cover later years too. Otherwise it is the offset that most of the distinct times have.
TimeZone zone_of_offsets(std::vector<ParsedTime> times);

// Rules that a caller gave, with the transitions that change nothing removed. So one zone has one
// form in a model. Throws if they are not valid.
TimeZone checked_zone(const TimeZone& given);

}  // namespace sapwood::train
