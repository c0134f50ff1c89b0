// Dates and times in text, and time zones, for sapwood.data.
#pragma once

#include "bindings.hpp"
#include "model/calendar.hpp"

namespace sapwood::python {

// A TimeZone's transitions and offsets.
using ZoneFields = std::pair<std::vector<int64_t>, std::vector<int32_t>>;

TimeZone to_zone(ZoneFields fields);
ZoneFields fields_of(TimeZone zone);

void bind_time_text(py::module_& module);

}  // namespace sapwood::python
