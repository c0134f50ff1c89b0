#include "capi/columns.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "capi/boundary.hpp"
#include "data/examples.hpp"
#include "table/time_text.hpp"
#include "table/values.hpp"
#include "train/setting_text.hpp"

namespace sapwood::capi {
namespace {

constexpr size_t kRunRows = 256;

template <class T>
Strided strided(const std::vector<T>& items) {
  return {reinterpret_cast<const char*>(items.data()), sizeof(T)};
}

template <class Code>
Cells cells_of(std::vector<Code> codes) {
  const auto owner = std::make_shared<const std::vector<Code>>(std::move(codes));
  return {{std::is_integral_v<Code> ? ValueType::kInt32 : ValueType::kFloat64, strided(*owner)},
          owner};
}

Column column_of(std::vector<int32_t> codes, Levels levels) {
  return {{},
          ColumnKind::kText,
          cells_of(std::move(codes)),
          std::make_shared<const Levels>(std::move(levels))};
}

std::string_view text_at(const char* start, const size_t* lengths, size_t index) {
  return given_text(start, lengths ? lengths[index] : SAPWOOD_UNTIL_NUL, "a level");
}

// Calls visit(row, key) for each row that has a value. Distinct 64-bit integers have distinct keys.
template <class Visit>
void for_each_key(const ColumnView& view, size_t rows, const Visit& visit) {
  uint64_t keys[kRunRows];
  uint8_t present[kRunRows];
  for (size_t index = 0; index < ceil_div(rows, kRunRows); ++index) {
    const Range some = run(index, kRunRows, rows);
    read_keys(view, some, keys, present);
    for (size_t i = 0; i < some.size(); ++i) {
      if (present[i]) visit(some.begin + i, keys[i]);
    }
  }
}

// The level with this key, or null if it is missing. A text column's keys are those of its codes.
const std::string* level_at(const Column& column, uint64_t key) {
  const double code = from_order_key(key);
  return code < 0 ? nullptr : &column.levels->names[static_cast<size_t>(code)];
}

// A number's name as a category: the same for 0.1 as a float or a double, and for 7 in any type.
std::string number_level(const ColumnView& view, uint64_t key) {
  if (view.has_wide_integers())
    return view.type == ValueType::kUInt64 ? text(key) : text(int64_t(integer_of(view, key)));
  const double number = from_order_key(key);
  if (number == std::trunc(number)) return train::format_whole(number);
  const bool is_single = std::abs(number) < 0x1p24 && static_cast<float>(number) == number;
  return is_single ? train::format_real(static_cast<float>(number)) : train::format_real(number);
}

// Calls visit(row, key) for each row that is not missing.
template <class Visit>
void for_each_present(const Column& column, size_t rows, const Visit& visit) {
  for_each_key(column.cells.view, rows, [&](size_t row, uint64_t key) {
    if (!column.levels || level_at(column, key)) visit(row, key);
  });
}

int32_t code_of(std::optional<double> level) {
  return level && *level >= 0 ? static_cast<int32_t>(*level) : -1;
}

Cells free_text_cells(const Column& column, size_t rows) {
  struct Texts {
    std::shared_ptr<const Levels> levels;
    std::vector<std::string_view> by_row;
  };
  const auto own =
      std::make_shared<Texts>(Texts{column.levels, std::vector<std::string_view>(rows)});
  for_each_present(column, rows,
                   [&](size_t row, uint64_t key) { own->by_row[row] = *level_at(column, key); });
  return {ColumnView::of_texts(own->by_row.data()), own};
}

Cells tick_cells(std::vector<int64_t> counts, int64_t tick) {
  const auto owner = std::make_shared<const std::vector<int64_t>>(std::move(counts));
  return {{ValueType::kTicks, strided(*owner), {}, tick}, owner};
}

Cells time_cells(const Column& column, size_t rows, const Feature& feature) {
  Ticks ticks = read_times(column.levels->names, feature);
  // Nanoseconds are used wherever they fit, so that workers differ only if one's times do not.
  const auto fits = [](int64_t x) { return x == INT64_MIN || std::abs(x) < INT64_MAX / 1000; };
  if (ticks.tick == 1000 && std::ranges::all_of(ticks.counts, fits)) {
    for (int64_t& count : ticks.counts) count *= count == INT64_MIN ? 1 : 1000;
    ticks.tick = 1;
  }
  std::vector<int64_t> counts(rows, INT64_MIN);
  for_each_present(column, rows, [&](size_t row, uint64_t key) {
    const auto level = static_cast<size_t>(from_order_key(key));
    if (std::ranges::binary_search(ticks.unreadable, level))
      refuse_time(feature, column.levels->names[level]);
    counts[row] = ticks.counts[level];
  });
  return tick_cells(std::move(counts), ticks.tick);
}

}  // namespace

Column text_column(std::span<const char* const> values, const size_t* lengths,
                   std::string_view what) {
  std::unordered_map<std::string_view, int32_t> known;
  std::vector<int32_t> codes(values.size(), -1);
  Levels levels;
  for (size_t row = 0; row < values.size(); ++row) {
    if (values[row] == nullptr) continue;
    const std::string_view value = text_at(values[row], lengths, row);
    const auto [found, is_new] = known.try_emplace(value, static_cast<int32_t>(known.size()));
    if (is_new) require_utf8(levels.names.emplace_back(value), text("row ", row, " of ", what));
    codes[row] = found->second;
  }
  return column_of(std::move(codes), std::move(levels));
}

Column dictionary_column(std::span<const int32_t> codes, std::span<const char* const> names,
                         const size_t* lengths, std::string_view what) {
  if (names.size() > kMaxRows)
    fail(what, " has ", names.size(), " levels, and the limit is ", kMaxRows, ".");
  std::unordered_set<std::string_view> known;
  Levels levels{.names = {}, .declared = true};
  for (size_t index = 0; index < names.size(); ++index) {
    const std::string_view name = text_at(&given(names[index], "a level"), lengths, index);
    require_utf8(levels.names.emplace_back(name), text("level ", index, " of ", what));
    if (!known.insert(name).second) fail(what, " lists the level '", name, "' twice.");
  }
  for (size_t row = 0; row < codes.size(); ++row) {
    if (codes[row] >= std::ssize(names)) {
      fail("row ", row, " of ", what, " has the code ", codes[row], ", but there are ",
           names.size(), " levels.");
    }
  }
  return column_of({codes.begin(), codes.end()}, std::move(levels));
}

Cells some_rows(const ColumnView& view, std::span<const RowId> rows) {
  return with_type(view.type, [&]<class T>(T) -> Cells {
    struct Copy {
      std::vector<T> values;
      std::vector<uint8_t> missing;
      std::vector<int32_t> stored_rows;
    };
    const auto copy = std::make_shared<Copy>();
    if (view.sparse) {
      for (size_t i = 0; i < view.stored; ++i) {
        const auto found = std::ranges::lower_bound(rows, view.stored_row(i));
        if (found == rows.end() || *found != view.stored_row(i)) continue;
        copy->values.push_back(view.values.at<T>(i));
        copy->stored_rows.push_back(static_cast<int32_t>(found - rows.begin()));
      }
    } else {
      copy->values.reserve(rows.size());
      for (const RowId row : rows) {
        copy->values.push_back(view.values.at<T>(row));
        if (view.missing.data) copy->missing.push_back(view.missing.at<uint8_t>(row));
      }
    }
    ColumnView kept = view;
    kept.values = strided(copy->values);
    kept.missing = strided(copy->missing);
    kept.stored_rows = strided(copy->stored_rows);
    kept.stored = copy->stored_rows.size();
    return {kept, copy};
  });
}

std::optional<size_t> first_gap(const Column& column, size_t rows) {
  size_t next = 0;
  for_each_present(column, rows, [&](size_t row, uint64_t) { next += row == next; });
  return next < rows ? std::optional(next) : std::nullopt;
}

bool has_values(const ColumnView& view, size_t rows) {
  bool found = false;
  for (size_t row = 0; row < rows && !found; row += kRunRows) {
    for_each_key(view.from(row), std::min(kRunRows, rows - row),
                 [&](size_t, uint64_t) { found = true; });
  }
  return found;
}

train::ColumnSummary levels_seen(const Column& column, size_t rows, const train::RowMask& mask) {
  std::unordered_map<uint64_t, int64_t> counts;
  for_each_present(column, rows, [&](size_t row, uint64_t key) {
    if (train::selects(mask, row)) ++counts[key];
  });
  train::ColumnSummary seen{column.kind};
  for (const auto& [key, count] : counts) {
    seen.levels.push_back(column.levels ? *level_at(column, key)
                                        : number_level(column.cells.view, key));
    if (column.levels) seen.counts.push_back(count);
  }
  return seen;
}

Cells in_form(const ColumnView& view, size_t rows, ValueType form) {
  return with_type(form, [&]<class T>(T) -> Cells {
    struct Copy {
      std::vector<T> values;
      std::vector<uint8_t> missing;
    };
    const auto copy =
        std::make_shared<Copy>(Copy{std::vector<T>(rows), std::vector<uint8_t>(rows, 1)});
    for_each_key(view, rows, [&](size_t row, uint64_t key) {
      copy->values[row] = static_cast<T>(value_of_key(view, key, 0));
      copy->missing[row] = 0;
    });
    return {{form, strided(copy->values), strided(copy->missing)}, copy};
  });
}

Cells in_ticks(const ColumnView& view, size_t rows, int64_t tick) {
  std::vector<int64_t> counts(rows, INT64_MIN);
  for_each_key(view, rows, [&](size_t row, uint64_t key) {
    const auto count = static_cast<int64_t>(integer_of(view, key));
    const int64_t factor = tick / view.tick;
    counts[row] = count / factor - (count % factor < 0);
  });
  return tick_cells(std::move(counts), tick);
}

Cells conform(const Column& column, size_t rows, const Schema& schema, FeatureId id,
              const CellReader& reader) {
  const Feature& feature = schema.features[id];
  if (!is_categorical(feature.kind) && column.kind == feature.kind) return column.cells;
  if (feature.kind == ColumnKind::kFreeText && column.levels) return free_text_cells(column, rows);
  if (is_time(feature.kind) && column.levels && !reader.takes_any_type(id))
    return time_cells(column, rows, schema.feature(id));
  const ColumnView& view = column.cells.view;
  if (is_categorical(feature.kind) && (feature.kind == ColumnKind::kText) == bool(column.levels)) {
    std::vector<int32_t> codes(rows, -1), by_level;
    for (size_t i = 0; column.levels && i < column.levels->names.size(); ++i)
      by_level.push_back(code_of(reader.text(id, column.levels->names[i])));
    for_each_present(column, rows, [&](size_t row, uint64_t key) {
      codes[row] = column.levels              ? by_level[static_cast<size_t>(from_order_key(key))]
                   : view.has_wide_integers() ? code_of(reader.integer(id, integer_of(view, key)))
                                              : code_of(reader.number(id, from_order_key(key)));
    });
    if (!feature.ordered) return cells_of(std::move(codes));
    std::vector<double> numbers(codes.begin(), codes.end());
    std::ranges::replace(numbers, -1.0, kNaN);
    return cells_of(std::move(numbers));
  }
  // A file reader can only guess the type of a column with no values, so any type is accepted.
  if (!reader.takes_any_type(id)) {
    for_each_present(column, rows,
                     [&](size_t, uint64_t) { refuse_kind(schema.feature(id), column.kind); });
  }
  return {{.values = {reinterpret_cast<const char*>(&kNaN), 0}}};
}

const char* phrase(ColumnKind kind) {
  constexpr const char* kPhrases[] = {"numbers",   "timestamps", "zoned timestamps",
                                      "durations", "text",       "numbered categories",
                                      "free text"};
  return kPhrases[static_cast<size_t>(kind)];
}

void refuse_kind(const Feature& feature, ColumnKind found) {
  const bool is_text = holds_text(feature.kind) || holds_text(found);
  fail("column '", feature.name, "' held ", phrase(feature.kind), " in training but holds ",
       phrase(found), " here. ", is_text ? "Convert it." : "See sapwood_table_set_kind.");
}

void refuse_time(const Feature& feature, std::string_view value) {
  require_utf8(value, text("the text for column '", feature.name, "'"));
  fail("column '", feature.name, "' held ", phrase(feature.kind), " in training but holds text '",
       value, "'", why_unreadable(value, feature));
}

void require_usable(std::span<const double> numbers, const char* what) {
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (std::abs(numbers[i]) <= kLargestTarget) continue;
    fail(what, " is ", numbers[i], " at place ", i, ", but it must be finite, and at most ",
         kLargestTarget, " in size.");
  }
}

}  // namespace sapwood::capi
