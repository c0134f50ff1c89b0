#include "table/view.hpp"

#include <algorithm>
#include <type_traits>

#include "base/error.hpp"
#include "base/radix_sort.hpp"

namespace sapwood {
namespace {

constexpr int64_t kNotATime = std::numeric_limits<int64_t>::min();

template <class T>
constexpr bool kIsWideInteger = std::is_integral_v<T> && sizeof(T) == 8;

// Calls visit with a value of the column's type.
template <class Visit>
void with_type(ValueType type, const Visit& visit) {
  switch (type) {
    case ValueType::kInt8:
      return visit(std::int8_t{});
    case ValueType::kInt16:
      return visit(std::int16_t{});
    case ValueType::kInt32:
      return visit(int32_t{});
    case ValueType::kInt64:
    case ValueType::kTicks:
      return visit(int64_t{});
    case ValueType::kUInt8:
      return visit(uint8_t{});
    case ValueType::kUInt16:
      return visit(uint16_t{});
    case ValueType::kUInt32:
      return visit(uint32_t{});
    case ValueType::kUInt64:
      return visit(uint64_t{});
    case ValueType::kFloat32:
      return visit(float{});
    case ValueType::kFloat64:
      return visit(double{});
  }
}

size_t stored_row(const ColumnView& column, size_t index) {
  const Strided& rows = column.stored_rows;
  return static_cast<size_t>(rows.stride == 4 ? rows.at<int32_t>(index) : rows.at<int64_t>(index));
}

// Calls put(i, value) for each row, i counting from the first of `rows`. In a sparse column a
// stored row is put twice, and its own value comes last.
template <class T, class Put>
void for_each_value(const ColumnView& column, Range rows, const Put& put) {
  if (!column.sparse) {
    const Strided values = column.values;
    for (size_t i = 0; i < rows.size(); ++i) put(i, values.at<T>(rows.begin + i));
    return;
  }
  for (size_t i = 0; i < rows.size(); ++i) put(i, T{});
  size_t low = 0;
  for (size_t high = column.stored; low < high;) {
    const size_t middle = (low + high) / 2;
    stored_row(column, middle) < rows.begin ? low = middle + 1 : high = middle;
  }
  for (; low < column.stored; ++low) {
    const size_t i = stored_row(column, low) - rows.begin;
    if (i >= rows.size()) break;
    put(i, column.values.at<T>(low));
  }
}

// Calls put(i) for each row that is marked missing by other means than NaN.
template <class Put>
void for_each_gap(const ColumnView& column, Range rows, const Put& put) {
  if (column.missing.data != nullptr) {
    for (size_t i = 0; i < rows.size(); ++i) {
      if (column.missing.at<uint8_t>(rows.begin + i)) put(i);
    }
  }
  if (column.type == ValueType::kTicks) {
    for_each_value<int64_t>(column, rows, [&](size_t i, int64_t ticks) {
      if (ticks == kNotATime) put(i);
    });
  }
}

// Subtracts before rounding. Both conversions round to nearest; the narrow one is much quicker.
double difference(Int128 value, Int128 origin) {
  const Int128 wide = value - origin;
  const auto narrow = static_cast<int64_t>(wide);
  return narrow == wide ? static_cast<double>(narrow) : static_cast<double>(wide);
}

}  // namespace

void scan_checked(TableSource& source, Range columns,
                  FunctionRef<void(const TableView&, size_t)> visit) {
  size_t seen = 0;
  const auto require = [](bool agrees) {
    if (!agrees) fail("the table changed shape while it was being read.");
  };
  source.scan(columns, [&](const TableView& batch) {
    require(batch.columns.size() == columns.size() && batch.rows <= source.rows() - seen);
    visit(batch, seen);
    seen += batch.rows;
  });
  require(seen == source.rows());
}

void read_values(const ColumnView& column, Range rows, double origin, double* out) {
  with_type(column.type, [&]<class T>(T) {
    if (kIsWideInteger<T> && (origin != 0 || column.tick != 1)) {
      const auto whole_origin = static_cast<Int128>(origin);
      for_each_value<T>(column, rows, [&](size_t i, T value) {
        out[i] = difference(static_cast<Int128>(value) * column.tick, whole_origin);
      });
    } else {
      for_each_value<T>(column, rows,
                        [=](size_t i, T value) { out[i] = static_cast<double>(value) - origin; });
    }
  });
  for_each_gap(column, rows, [=](size_t i) { out[i] = kNaN; });
}

void read_keys(const ColumnView& column, Range rows, uint64_t* keys, uint8_t* present) {
  with_type(column.type, [&]<class T>(T) {
    for_each_value<T>(column, rows, [=](size_t i, T value) {
      present[i] = value == value;
      if constexpr (kIsWideInteger<T>) {
        keys[i] = static_cast<uint64_t>(value) + (std::is_signed_v<T> ? kSignBit : 0);
      } else {
        keys[i] = order_key(static_cast<double>(value));
      }
    });
  });
  for_each_gap(column, rows, [=](size_t i) { present[i] = false; });
}

double value_of_key(const ColumnView& column, uint64_t key, double origin) {
  if (!column.has_wide_integers()) return from_order_key(key) - origin;
  const Int128 value = Int128{key} - (column.type == ValueType::kUInt64 ? 0 : kSignBit);
  return difference(value * column.tick, static_cast<Int128>(origin));
}

}  // namespace sapwood
