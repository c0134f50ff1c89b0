#include "table/view.hpp"

#include "base/error.hpp"
#include "table/values.hpp"

namespace sapwood {
namespace {

constexpr int64_t kNotATime = std::numeric_limits<int64_t>::min();

// A row-major table is read in runs of rows, a column at a time, which the hardware does not
// predict. So the columns in a cache line each prefetch that line for a share of the next run.
void prefetch_next_run(Strided values, size_t value_bytes, size_t first, size_t count) {
  constexpr size_t kLine = 64;
  if (values.stride < ptrdiff_t{kLine}) return;
  const auto address = reinterpret_cast<uintptr_t>(values.data);
  const size_t place = address % kLine, stride = static_cast<size_t>(values.stride);
  for (size_t i = place * count / kLine; i < (place + value_bytes) * count / kLine; ++i)
    __builtin_prefetch(reinterpret_cast<const void*>(address + (first + count + i) * stride), 0, 2);
}

// Calls put(i, value) for each row, i counting from the first of `rows`. In a sparse column a
// stored row is put twice: first 0, and then its value.
template <class T, class Put>
void for_each_value(const ColumnView& column, Range rows, const Put& put) {
  const size_t first = rows.begin + column.skipped;
  if (!column.sparse) {
    const Strided values = column.values;
    prefetch_next_run(values, sizeof(T), first, rows.size());
    for (size_t i = 0; i < rows.size(); ++i) put(i, values.at<T>(first + i));
    return;
  }
  for (size_t i = 0; i < rows.size(); ++i) put(i, T{});
  const Range stored = column.stored_within(rows);
  for (size_t place = stored.begin; place < stored.end; ++place)
    put(column.stored_row(place) - first, column.values.at<T>(place));
}

// Calls put(i) for each row that is marked missing by other means than NaN.
template <class Put>
void for_each_missing(const ColumnView& column, Range rows, const Put& put) {
  if (column.missing.data != nullptr) {
    for (size_t i = 0; i < rows.size(); ++i) {
      if (column.missing.at<uint8_t>(column.skipped + rows.begin + i)) put(i);
    }
  }
  if (column.type == ValueType::kTicks) {
    for_each_value<int64_t>(column, rows, [&](size_t i, int64_t ticks) {
      if (ticks == kNotATime) put(i);
    });
  }
}

void require(bool agrees) {
  if (!agrees) fail("the table changed shape while it was being read.");
}

}  // namespace

// Rows that are out of order end the range, so that none falls outside `rows`.
Range ColumnView::stored_within(Range rows) const {
  const size_t first = rows.begin + skipped;
  size_t begin = 0;
  for (size_t high = stored; begin < high;) {
    const size_t middle = (begin + high) / 2;
    stored_row(middle) < first ? begin = middle + 1 : high = middle;
  }
  size_t end = begin;
  while (end < stored && stored_row(end) - first < rows.size()) ++end;
  return {begin, end};
}

void require_on_host(bool on_device) {
  if (on_device) fail("the table is on a GPU. Use device='cuda', or copy it to the host first.");
}

void view_on_device(TableSource& source, Range columns, FunctionRef<void(const TableView&)> visit) {
  size_t batches = 0;
  source.scan(columns, [&](const TableView& whole) {
    require(whole.on_device && whole.rows == source.rows() &&
            whole.columns.size() == columns.size());
    visit(whole);
    ++batches;
  });
  require(batches == 1);
}

void scan_checked(TableSource& source, Range columns,
                  FunctionRef<void(const TableView&, size_t)> visit) {
  size_t seen = 0;
  source.scan(columns, [&](const TableView& batch) {
    require_on_host(batch.on_device);
    require(batch.columns.size() == columns.size() && batch.rows <= source.rows() - seen);
    visit(batch, seen);
    seen += batch.rows;
  });
  require(seen == source.rows());
}

void check_stored_rows(const ColumnView& column, size_t rows) {
  for (size_t i = 0, least = 0; i < column.stored; least = column.stored_row(i++) + 1) {
    if (column.stored_row(i) < least || column.stored_row(i) >= rows) {
      fail("the sparse matrix is damaged: its row indices are out of order.");
    }
  }
}

void read_values(const ColumnView& column, Range rows, double origin, double* out) {
  with_type(column.type, [&]<class T>(T) {
    if (needs_exact_difference<T>(column, origin)) {
      const auto whole_origin = static_cast<Int128>(origin);
      for_each_value<T>(column, rows, [&](size_t i, T value) {
        out[i] = exact_difference(static_cast<Int128>(value) * column.tick, whole_origin);
      });
    } else {
      for_each_value<T>(column, rows,
                        [=](size_t i, T value) { out[i] = static_cast<double>(value) - origin; });
    }
  });
  for_each_missing(column, rows, [=](size_t i) { out[i] = kNaN; });
}

void read_keys(const ColumnView& column, Range rows, uint64_t* keys, uint8_t* present) {
  with_type(column.type, [&]<class T>(T) {
    for_each_value<T>(column, rows, [=](size_t i, T value) {
      present[i] = value == value;
      keys[i] = key_of(value);
    });
  });
  for_each_missing(column, rows, [=](size_t i) { present[i] = false; });
}

void read_texts(const ColumnView& column, Range rows, std::string_view* out) {
  for (size_t i = 0; i < rows.size(); ++i)
    out[i] = column.texts ? column.texts[column.skipped + rows.begin + i] : std::string_view();
  for_each_missing(column, rows, [=](size_t i) { out[i] = {}; });
}

double value_of_key(const ColumnView& column, uint64_t key, double origin) {
  if (!column.has_wide_integers()) return from_order_key(key) - origin;
  return exact_difference(integer_of(column, key) * column.tick, static_cast<Int128>(origin));
}

}  // namespace sapwood
