// Building a table from dense arrays.
#include "capi/table.hpp"

#include <algorithm>

#include "base/buffer.hpp"
#include "data/examples.hpp"
#include "table/values.hpp"
#include "train/date_detection.hpp"

using namespace sapwood;
using namespace sapwood::capi;

void sapwood_table::expect(size_t more) {
  if (more > kMaxRows - columns.size()) {
    fail("the table would have ", more, " more columns, and the limit is ", kMaxRows, ".");
  }
  if (columns.size() + more <= columns.capacity()) return;
  const size_t room = std::max(columns.size() + more, 2 * columns.size());
  require_memory(double(room) * sizeof(Column), "the table's list of columns");
  columns.reserve(room);
}

bool sapwood_table::is_named() const {
  const auto has_name = [](const Column& column) { return column.name.has_value(); };
  if (std::ranges::none_of(columns, has_name)) return false;
  if (const auto bare = std::ranges::find_if_not(columns, has_name); bare != columns.end())
    fail("column ", bare - columns.begin(), " has no name, but others have. Name all or none.");
  return true;
}

namespace {

ValueType to_type(sapwood_type type) {
  using enum ValueType;
  constexpr ValueType kTypes[] = {kFloat64, kFloat32, kInt8,   kInt16,  kInt32,
                                  kInt64,   kUInt8,   kUInt16, kUInt32, kUInt64};
  if (type < 0 || type >= std::ssize(kTypes)) fail("type is ", type, ", which is no sapwood_type.");
  return kTypes[type];
}

size_t bytes_of(ValueType type) {
  return with_type(type, [](auto value) { return sizeof value; });
}

Strided strided(const void* values, size_t count, size_t stride) {
  checked_product(count, ceil_div(std::min<size_t>(stride, PTRDIFF_MAX), 8), "the values");
  return {given(static_cast<const char*>(values), count, "values").data(), ptrdiff_t(stride)};
}

std::string checked_name(const char* name) {
  require_utf8(given_text(name, "name"), "a column's name");
  return name;
}

// Calls make(what), where `what` names the new column in errors.
template <class Make>
sapwood_status add(sapwood_table* table, const char* name, const Make& make) {
  return guarded([&] {
    given(table, "table").expect(1);
    const auto own = name ? std::optional(checked_name(name)) : std::nullopt;
    Column column =
        make(own ? text("column '", *own, "'") : text("column ", table->columns.size()));
    column.name = own;
    table->columns.push_back(std::move(column));
  });
}

Column& column_at(sapwood_table* table, size_t index) {
  std::vector<Column>& columns = given(table, "table").columns;
  if (index >= columns.size())
    fail("there is no column ", index, ": the table has ", columns.size(), ".");
  return columns[index];
}

template <class T>
std::vector<T> copy_by_row(const sapwood_table* table, const T* values, const char* name) {
  const auto all = given(values, given(table, "table").rows, name);
  return {all.begin(), all.end()};
}

void add_labels(sapwood_table& table, Column labels) {
  if (!table.targets.empty()) fail("the table has a target, so it cannot have labels too.");
  table.labels.push_back(std::move(labels));
}

}  // namespace

sapwood_status sapwood_table_new(size_t rows, sapwood_table** table) {
  return guarded_new(table, [&] {
    if (rows > kMaxRows) fail("the table has ", rows, " rows, and the limit is ", kMaxRows, ".");
    return new sapwood_table{rows};
  });
}

void sapwood_table_free(sapwood_table* table) { delete table; }

sapwood_status sapwood_table_add_numbers(sapwood_table* table, const char* name, sapwood_type type,
                                         const void* values, size_t stride) {
  return add(table, name, [&](std::string_view) {
    const ValueType own = to_type(type);
    const Strided all = strided(values, table->rows, stride > 0 ? stride : bytes_of(own));
    return Column{.name = {}, .cells = {{own, all}}};
  });
}

sapwood_status sapwood_table_add_text(sapwood_table* table, const char* name,
                                      const char* const* values, const size_t* lengths) {
  return add(table, name, [&](std::string_view what) {
    return text_column(given(values, table->rows, "values"), lengths, what);
  });
}

sapwood_status sapwood_table_add_dictionary(sapwood_table* table, const char* name,
                                            const int32_t* codes, const char* const* levels,
                                            const size_t* lengths, size_t count) {
  return add(table, name, [&](std::string_view what) {
    return dictionary_column(given(codes, table->rows, "codes"), given(levels, count, "levels"),
                             lengths, what);
  });
}

sapwood_status sapwood_table_set_ordered(sapwood_table* table, size_t column) {
  return guarded([&] {
    std::shared_ptr<const Levels>& levels = column_at(table, column).levels;
    if (!levels || !levels->declared)
      fail("column ", column, " lists no levels to order. See sapwood_table_add_dictionary.");
    levels = std::make_shared<const Levels>(Levels{levels->names, true, !levels->names.empty()});
  });
}

sapwood_status sapwood_table_add_matrix(sapwood_table* table, size_t columns, sapwood_layout layout,
                                        sapwood_type type, const void* values) {
  return guarded([&] {
    const size_t rows = given(table, "table").rows, bytes = bytes_of(to_type(type));
    const bool by_row = is_by_row(layout);
    const size_t count = checked_product(rows, columns, "the matrix");
    table->expect(columns);
    const char* const first = given(static_cast<const char*>(values), count, "values").data();
    const size_t down = bytes * (by_row ? columns : 1), across = bytes * (by_row ? 1 : rows);
    for (size_t j = 0; j < columns; ++j) {
      const Strided column{count > 0 ? first + j * across : nullptr, ptrdiff_t(down)};
      table->columns.push_back({.name = {}, .cells = {{to_type(type), column}}});
    }
  });
}

sapwood_status sapwood_table_set_name(sapwood_table* table, size_t column, const char* name) {
  return guarded([&] { column_at(table, column).name = checked_name(name); });
}

sapwood_status sapwood_table_set_kind(sapwood_table* table, size_t column, sapwood_kind kind) {
  return guarded([&] {
    Column& own = column_at(table, column);
    if (kind < 0 || kind > static_cast<int>(kLastColumnKind))
      fail("kind is ", kind, ", which is no sapwood_kind.");
    if (kind == SAPWOOD_FREE_TEXT)
      fail("a table does not mark free text. Name column ", column,
           " in the setting text_features.");
    if ((kind == SAPWOOD_TEXT) != (own.kind == ColumnKind::kText))
      fail("column ", column, " cannot change between numbers and text.");
    ValueType& type = own.cells.view.type;
    const bool holds_times = is_time(static_cast<ColumnKind>(kind));
    if (type == ValueType::kInt64 || type == ValueType::kTicks) {
      type = holds_times ? ValueType::kTicks : ValueType::kInt64;
    } else if (holds_times) {
      fail("column ", column, " cannot hold times, which are SAPWOOD_INT64 nanoseconds.");
    }
    own.kind = static_cast<ColumnKind>(kind);
    own.is_categories = kind == SAPWOOD_TEXT;
  });
}

sapwood_status sapwood_table_set_time_zone(sapwood_table* table, size_t column,
                                           const int64_t* transitions, const int32_t* offsets,
                                           size_t count) {
  return guarded([&] {
    Column& own = column_at(table, column);
    if (own.kind != ColumnKind::kZonedTimestamp)
      fail("column ", column, " holds no zoned timestamps. See sapwood_table_set_kind.");
    const auto instants = given(transitions, count, "transitions");
    const auto seconds = given(offsets, count + 1, "offsets");
    own.zone = std::make_shared<const TimeZone>(train::checked_zone(
        {{instants.begin(), instants.end()}, {seconds.begin(), seconds.end()}}));
  });
}

sapwood_status sapwood_table_set_missing(sapwood_table* table, size_t column,
                                         const uint8_t* marks) {
  return guarded([&] {
    ColumnView& view = column_at(table, column).cells.view;
    if (view.sparse) fail("column ", column, " is sparse. Store NaN where a value is missing.");
    view.missing = {reinterpret_cast<const char*>(given(marks, table->rows, "marks").data()), 1};
  });
}

sapwood_status sapwood_table_set_offsets(sapwood_table* table, const double* offsets,
                                         size_t count) {
  return guarded([&] {
    const size_t size = checked_product(given(table, "table").rows, count, "the offsets");
    const auto all = given(offsets, size, "offsets");
    require_usable(all, "an offset");
    table->offsets = std::vector(all.begin(), all.end());
    table->offsets_per_row = count;
  });
}

sapwood_status sapwood_table_add_target(sapwood_table* table, const double* values) {
  return guarded([&] {
    std::vector<double> target = copy_by_row(table, values, "values");
    if (!table->labels.empty()) fail("the table has labels, so it cannot have a target too.");
    Context serial({});
    check_targets(serial, {target}, table->rows, std::array<size_t, 1>{0});
    table->targets.push_back(std::move(target));
  });
}

sapwood_status sapwood_table_add_labels(sapwood_table* table, const int64_t* labels) {
  return guarded([&] {
    const auto owner = std::make_shared<std::vector<int64_t>>(copy_by_row(table, labels, "labels"));
    const ColumnView view{ValueType::kInt64, strided(owner->data(), table->rows, sizeof *labels)};
    add_labels(*table, {{}, ColumnKind::kNumberCategory, {view, owner}});
  });
}

sapwood_status sapwood_table_add_text_labels(sapwood_table* table, const char* const* labels,
                                             const size_t* lengths) {
  return guarded([&] {
    const size_t rows = given(table, "table").rows;
    Column column = text_column(given(labels, rows, "labels"), lengths, "the labels");
    if (const auto row = first_gap(column, rows)) fail("the label of row ", *row, " is NULL.");
    add_labels(*table, std::move(column));
  });
}

sapwood_status sapwood_table_set_weights(sapwood_table* table, const double* weights) {
  return guarded([&] {
    std::vector<double> all = copy_by_row(table, weights, "weights");
    for (size_t row = 0; row < all.size(); ++row) {
      if (all[row] >= 0 && all[row] <= kLargestWeight) continue;
      fail("the weight of row ", row, " is ", all[row], ", but it must be from 0 to ",
           kLargestWeight, ".");
    }
    table->weights = std::move(all);
  });
}

sapwood_status sapwood_table_set_queries(sapwood_table* table, const int64_t* queries) {
  return guarded([&] { table->queries = copy_by_row(table, queries, "queries"); });
}

sapwood_status sapwood_table_set_groups(sapwood_table* table, const int64_t* groups) {
  return guarded([&] {
    table->groups = copy_by_row(table, groups, "groups");
    table->text_groups.reset();
  });
}

sapwood_status sapwood_table_set_text_groups(sapwood_table* table, const char* const* groups,
                                             const size_t* lengths) {
  return guarded([&] {
    const size_t rows = given(table, "table").rows;
    Column column = text_column(given(groups, rows, "groups"), lengths, "the groups");
    if (const auto row = first_gap(column, rows)) fail("the group of row ", *row, " is NULL.");
    table->text_groups = std::move(column);
    table->groups.reset();
  });
}

sapwood_status sapwood_table_set_time(sapwood_table* table, const int64_t* time) {
  return guarded([&] { table->time = copy_by_row(table, time, "time"); });
}
