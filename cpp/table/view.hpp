// Borrowed views of the caller's columns, in their own types and layouts.
//
// The core never holds a converted table. It reads a short run of one column at a time, as doubles
// with NaN for a missing value. A categorical column holds LevelIds, and NaN where missing.
// Unless it is ordered, a negative LevelId is missing too. A column of free text has only missing
// values, so that no learner splits on it, and read_texts gives its text.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/function_ref.hpp"
#include "base/types.hpp"
#include "table/schema.hpp"

namespace sapwood {

enum class ValueType : uint8_t {
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat32,
  kFloat64,
  kTicks,  // int64 counts of a time unit; the least int64 is missing
};

// An array of any stride and alignment.
struct Strided {
  const char* data = nullptr;
  ptrdiff_t stride = 0;

  template <class T>
  T at(size_t index) const {
    T value;
    __builtin_memcpy(&value, data + static_cast<ptrdiff_t>(index) * stride, sizeof value);
    return value;
  }
};

struct ColumnView {
  ValueType type = ValueType::kFloat64;
  Strided values;
  Strided missing = {};  // optional: a byte per row, non-zero where the value is missing
  int64_t tick = 1;      // nanoseconds in one unit of kTicks

  // A sparse column stores `stored` values, and their rows in ascending order, as int32 or int64
  // according to the stride. Every other row holds 0.
  bool sparse = false;
  Strided stored_rows = {};
  size_t stored = 0;
  size_t skipped = 0;  // rows at the start, which the functions below pass over

  const std::string_view* texts = nullptr;  // by row, in a column of free text

  // Each text is UTF-8, and a missing one has a null data().
  static ColumnView of_texts(const std::string_view* texts) {
    return {.values = {reinterpret_cast<const char*>(&kNaN), 0}, .texts = texts};
  }

  size_t stored_row(size_t index) const {
    return static_cast<size_t>(stored_rows.stride == 4 ? stored_rows.at<int32_t>(index)
                                                       : stored_rows.at<int64_t>(index));
  }

  // The range of a sparse column's stored values that lie in these rows.
  Range stored_within(Range rows) const;

  // A sparse column's stored values, as a dense one.
  ColumnView stored_values() const { return {type, values, {}, tick}; }

  // The same column, from this row on.
  ColumnView from(size_t row) const {
    ColumnView rest = *this;
    rest.skipped += row;
    return rest;
  }

  // Whether a double could round this column's values.
  bool has_wide_integers() const {
    return type == ValueType::kInt64 || type == ValueType::kUInt64 || type == ValueType::kTicks;
  }
};

struct TableView {
  size_t rows = 0;
  CompactList<ColumnView> columns;
  bool on_device = false;  // in GPU memory; the columns are then aligned, dense and unmasked
};

inline constexpr size_t kSparseColumnsPerPass = 4096;  // columns of a sparse table to read at once

// A table that is visited a batch of rows at a time, as often as needed.
class TableSource {
 public:
  virtual ~TableSource() = default;

  virtual size_t rows() const = 0;

  // A table on a device comes in one batch.
  virtual bool on_device() const { return false; }

  // Whether the columns are sparse, and so small that many may be read at once.
  virtual bool is_sparse() const { return false; }

  // How many columns a pass should take, if each pass is expensive; otherwise 0.
  virtual size_t columns_per_pass() const { return 0; }

  // Visits the batches in row order. Each view holds just `columns`.
  virtual void scan(Range columns, FunctionRef<void(const TableView&)> visit) = 0;

  // The same, with copies of any columns that are on a device.
  virtual void scan_on_host(Range columns, FunctionRef<void(const TableView&)> visit) {
    scan(columns, visit);
  }
};

void require_on_host(bool on_device);

// Visits the one batch of a table that is on a device.
void view_on_device(TableSource& source, Range columns, FunctionRef<void(const TableView&)> visit);

// As source.scan on the host, with each batch's first row, and a check that the batches add up to
// the table.
void scan_checked(TableSource& source, Range columns,
                  FunctionRef<void(const TableView&, size_t first_row)> visit);

// Throws unless a sparse column's stored rows ascend, and are below `rows`.
void check_stored_rows(const ColumnView& column, size_t rows);

// Writes `rows` of the column to `out`, minus `origin`.
void read_values(const ColumnView& column, Range rows, double origin, double* out);

// Writes keys that order exactly as the column's values do, one for each of `rows`, and sets
// present[i] to whether that row has a value.
void read_keys(const ColumnView& column, Range rows, uint64_t* keys, uint8_t* present);

// Writes the texts in `rows` of a column of free text to `out`. They live as long as the view's
// batch. A missing one is empty and has a null data(), as has every row of any other column.
void read_texts(const ColumnView& column, Range rows, std::string_view* out);

// The value that a key from this column encodes, minus `origin`, exactly as read_values gives it.
double value_of_key(const ColumnView& column, uint64_t key, double origin);

// The LevelId in a value read from a categorical column, or kNone for a missing or unknown one.
SAPWOOD_INLINE LevelId level_of(double value, size_t levels) {
  return value >= 0 && value < static_cast<double>(levels) ? static_cast<LevelId>(value) : kNone;
}

}  // namespace sapwood
