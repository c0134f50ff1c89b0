#include "train/date_transforms.hpp"

namespace sapwood::train {
namespace {

constexpr size_t kRunRows = 1024;
constexpr size_t kMostDifferences = 28;  // every pair of eight columns

// A part is kept if one row in this many has a value that also occurs in another turn of its cycle.
// With fewer, the part only stands in for the trend, and would carry that to later rows.
constexpr int64_t kRowsPerRecurring = 3;

// For the first four parts: the seconds beyond which two times with one value of the part are in
// different turns of its cycle. The day of the year goes with the month.
constexpr int64_t kDayLength = Calendar::LocalTime::kDaySeconds;
constexpr int64_t kHalfCycles[] = {kDayLength / 2, 3 * kDayLength, 14 * kDayLength,
                                   182 * kDayLength};
constexpr uint8_t kTalliedParts[] = {0, 1, 2, 3};
constexpr size_t kMostValues = 32;  // of one of those parts

// How many rows have each value of each part, and the first and last time at which it occurs. So a
// placeholder far from the other dates, such as 31 December 9999, makes only its own value recur.
class PartTally {
 public:
  void add(Calendar::LocalTime time) {
    if (!time.parts) return;
    for (uint32_t part = 0; part < std::size(kTalliedParts); ++part) {
      const size_t cell = part * kMostValues + static_cast<size_t>(time[part]);
      ++rows_[cell];
      latest_[cell] = std::max(latest_[cell], time.seconds);
      minus_earliest_[cell] = std::max(minus_earliest_[cell], -time.seconds);
    }
  }

  void add(const PartTally& other) {
    for (size_t cell = 0; cell < kCells; ++cell) {
      rows_[cell] += other.rows_[cell];
      latest_[cell] = std::max(latest_[cell], other.latest_[cell]);
      minus_earliest_[cell] = std::max(minus_earliest_[cell], other.minus_earliest_[cell]);
    }
  }

  void merge_workers(Communicator& workers) {
    workers.allreduce_sum(rows_);
    workers.allreduce_max(latest_), workers.allreduce_max(minus_earliest_);
  }

  bool has_rows() const { return std::ranges::max(rows_) > 0; }

  std::vector<uint8_t> useful_parts() const {
    using enum CalendarPart;
    std::vector<uint8_t> parts;
    for (const CalendarPart part : {kHour, kWeekday, kDay, kMonth}) {
      if (varies(part) && recurs(part)) parts.push_back(uint8_t(part));
    }
    if (varies(kDay) && varies(kMonth) && recurs(kMonth)) parts.push_back(uint8_t(kDayOfYear));
    return parts;
  }

 private:
  static constexpr size_t kCells = std::size(kTalliedParts) * kMostValues;
  static constexpr int64_t kNever = -(int64_t{1} << 60);

  bool varies(CalendarPart part) const {
    const auto own = std::span(rows_).subspan(size_t(part) * kMostValues, kMostValues);
    return std::ranges::count_if(own, [](int64_t rows) { return rows > 0; }) > 1;
  }

  bool recurs(CalendarPart part) const {
    int64_t all = 0, recurring = 0;
    for (size_t value = 0; value < kMostValues; ++value) {
      const size_t cell = size_t(part) * kMostValues + value;
      all += rows_[cell];
      if (latest_[cell] + minus_earliest_[cell] > kHalfCycles[size_t(part)])
        recurring += rows_[cell];
    }
    return recurring * kRowsPerRecurring >= all;
  }

  std::vector<int64_t> rows_ = std::vector<int64_t>(kCells);
  std::vector<int64_t> latest_ = std::vector(kCells, kNever), minus_earliest_ = latest_;
};

// A worker that has no value in the column may not know its zone.
TimeZone shared_zone(Communicator& workers, std::optional<TimeZone> own, const std::string& name) {
  ByteWriter out;
  if (own) out.array<int64_t>(own->transitions), out.array<int32_t>(own->offsets);
  std::vector<Message> zones = workers.allgather_messages(std::move(out.bytes()));
  std::erase(zones, Message());
  if (zones.empty()) return {};
  if (std::ranges::count(zones, zones[0]) != std::ssize(zones))
    fail("column '", name, "' has different time zones on different workers. Convert it to one.");
  ByteReader in(zones[0]);
  return {in.array<int64_t>(), in.array<int32_t>()};
}

// One pass over the rows serves all the dates. A source in batches reads every column on any pass,
// and is asked for them all, so that it can check its later passes against this one.
std::vector<PartTally> tally_parts(Context& context, TableSource& source, size_t width,
                                   std::span<const Calendar> calendars) {
  const Range dates{calendars.front().inputs.first, calendars.back().inputs.first + size_t{1}};
  const Range columns = source.columns_per_pass() > 0 ? Range{0, width} : dates;
  const size_t count = calendars.size(), first = columns.begin;
  std::vector<PartTally> by_thread(context.threads() * count);
  scan_checked(source, columns, [&](const TableView& batch, size_t) {
    context.for_each_run(batch.rows, kRunRows, 40 * count, [&](Range rows, size_t thread) {
      double values[kRunRows];
      for (size_t i = 0; i < count; ++i) {
        read_values(batch.columns[calendars[i].inputs.first - first], rows, 0, values);
        const Calendar::Evaluator local_time = calendars[i].evaluator(HostAddress{});
        for (size_t row = 0; row < rows.size(); ++row)
          by_thread[thread * count + i].add(local_time(values[row], kNaN));
      }
    });
  });
  for (size_t i = count; i < by_thread.size(); ++i) by_thread[i % count].add(by_thread[i]);
  by_thread.resize(count);
  for (PartTally& tally : by_thread) tally.merge_workers(context.communicator());
  return by_thread;
}

// Related dates tend to stand together, so the pairs of neighbours come first.
void add_differences(const Schema& schema, std::span<const FeatureId> columns,
                     std::vector<Transform>& transforms) {
  size_t count = 0;
  for (size_t gap = 1; gap < columns.size(); ++gap) {
    for (size_t i = 0; i + gap < columns.size() && count < kMostDifferences; ++i) {
      const InputColumns pair{columns[i], columns[i + gap]};
      if (schema.features[pair.first].kind != schema.features[pair.second].kind) continue;
      transforms.push_back(DateDifference{pair, {0, 0}});
      ++count;
    }
  }
}

}  // namespace

std::vector<Transform> fit_dates(Context& context, Table& table, const RowMask& rows,
                                 const Schema& schema, std::span<const FeatureId> columns) {
  if (columns.empty()) return {};
  std::vector<Calendar> calendars;
  for (const FeatureId id : columns) {
    calendars.push_back({{id}, {0}, {std::begin(kTalliedParts), std::end(kTalliedParts)}});
    if (schema.features[id].kind != ColumnKind::kZonedTimestamp) continue;
    calendars.back().zone =
        shared_zone(context.communicator(), table.time_zone(id), schema.name(id));
  }
  const std::vector<PartTally> tallies =
      tally_parts(context, *table.read(rows, schema), schema.features.size(), calendars);

  std::vector<Transform> transforms;
  std::vector<FeatureId> with_values;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (tallies[i].has_rows()) with_values.push_back(columns[i]);
    calendars[i].parts = tallies[i].useful_parts();
    if (!calendars[i].parts.empty()) transforms.push_back(std::move(calendars[i]));
  }
  add_differences(schema, with_values, transforms);
  return transforms;
}

}  // namespace sapwood::train
