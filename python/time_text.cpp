#include "time_text.hpp"

#include "train/date_detection.hpp"

namespace sapwood::python {
namespace {

using Texts = std::vector<std::string>;

Feature time_feature(uint8_t kind, uint8_t order) {
  return {.name = {}, .kind = ColumnKind{kind}, .date_order = DateOrder{order}};
}

}  // namespace

TimeZone to_zone(ZoneFields fields) {
  return train::checked_zone({std::move(fields.first), std::move(fields.second)});
}

ZoneFields fields_of(TimeZone zone) {
  return {std::move(zone.transitions), std::move(zone.offsets)};
}

void bind_time_text(py::module_& module) {
  module.def("read_times", [](const Texts& texts, uint8_t kind, uint8_t order) {
    const Ticks ticks = read_times(texts, time_feature(kind, order));
    return py::make_tuple(array_of(ticks.counts), ticks.tick, array_of(ticks.unreadable));
  });
  module.def("why_unreadable", [](const std::string& text, uint8_t kind, uint8_t order) {
    return why_unreadable(text, time_feature(kind, order));
  });
  module.def("detect_dates", [](const std::string& column, const Texts& values) -> py::object {
    const std::optional<train::DetectedDates> found = train::detect_dates(column, values, false);
    if (!found) return py::none();
    return py::make_tuple(static_cast<uint8_t>(found->kind), static_cast<uint8_t>(found->order));
  });
  module.def("zone_of_offsets",
             [](const Contiguous<int64_t>& seconds, const Contiguous<int32_t>& offsets) {
               std::vector<ParsedTime> times;
               for (py::ssize_t i = 0; i < seconds.size(); ++i)
                 times.push_back({.seconds = seconds.at(i), .offset = offsets.at(i)});
               return fields_of(train::zone_of_offsets(std::move(times)));
             });
}

}  // namespace sapwood::python
