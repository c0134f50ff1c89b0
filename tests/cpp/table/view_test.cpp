#include "table/view.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "support/harness.hpp"
#include "support/tables.hpp"

namespace sapwood::test {
namespace {

// Checks read_values against `expected`, and that the keys order and stand for the same values.
void check_column(const ColumnView& column, const std::vector<double>& expected,
                  double origin = 0) {
  const size_t size = expected.size();
  for (const Range rows :
       {Range{0, size}, Range{1, size - 1}, Range{size / 2, size}, Range{2, 2}}) {
    std::vector<double> values(rows.size());
    std::vector<uint64_t> keys(rows.size());
    std::vector<uint8_t> present(rows.size());
    read_values(column, rows, origin, values.data());
    read_keys(column, rows, keys.data(), present.data());
    CHECK_ITEMS(values, std::span(expected).subspan(rows.begin, rows.size()));
    for (size_t i = 0; i < rows.size(); ++i) {
      CHECK_EQ(present[i], !std::isnan(values[i]));
      if (present[i]) CHECK_EQ(value_of_key(column, keys[i], origin), values[i]);
      for (size_t j = 0; j < rows.size(); ++j) CHECK(!(values[i] < values[j]) || keys[i] < keys[j]);
    }
  }
}

template <class T>
void check_every_layout(ValueType type) {
  const Note note("type ", static_cast<int>(type));
  using Limits = std::numeric_limits<T>;
  const std::vector<T> items{Limits::max(),     0, Limits::lowest(), 7, Limits::quiet_NaN(),
                             Limits::infinity()};
  std::vector<double> expected(items.begin(), items.end());

  constexpr ptrdiff_t kOdd = sizeof(T) + 3;
  for (const ptrdiff_t stride : {ptrdiff_t{sizeof(T)}, kOdd, -kOdd}) {
    char bytes[200];
    for (ptrdiff_t i = 0; i < 6; ++i) std::memcpy(bytes + 101 + i * stride, &items[i], sizeof(T));
    check_column({type, {bytes + 101, stride}}, expected);
  }
  check_column({type, {strided(items).data, 0}}, std::vector(6, expected[0]));

  const std::vector<int32_t> rows{0, 3, 4, 9, 10, 18};
  const std::vector<int64_t> wide_rows(rows.begin(), rows.end());
  std::vector<double> dense(20);
  for (size_t i = 0; i < rows.size(); ++i) dense[rows[i]] = expected[i];
  for (const Strided stored : {strided(rows), strided(wide_rows)}) {
    ColumnView sparse{
        .type = type, .values = strided(items), .sparse = true, .stored_rows = stored};
    check_column(sparse, std::vector(20, 0.0));
    sparse.stored = rows.size();
    check_column(sparse, dense);
  }

  const std::vector<uint8_t> mask{0, 1, 0, 255, 0, 0};
  expected[1] = expected[3] = kNaN;
  check_column({type, strided(items), strided(mask)}, expected);
}

TEST(every_type_reads_alike_strided_sparse_or_masked) {
  check_every_layout<std::int8_t>(ValueType::kInt8);
  check_every_layout<std::int16_t>(ValueType::kInt16);
  check_every_layout<int32_t>(ValueType::kInt32);
  check_every_layout<int64_t>(ValueType::kInt64);
  check_every_layout<uint8_t>(ValueType::kUInt8);
  check_every_layout<uint16_t>(ValueType::kUInt16);
  check_every_layout<uint32_t>(ValueType::kUInt32);
  check_every_layout<uint64_t>(ValueType::kUInt64);
  check_every_layout<float>(ValueType::kFloat32);
  check_every_layout<double>(ValueType::kFloat64);
}

TEST(ticks_read_as_nanoseconds_and_the_least_is_missing) {
  const std::vector<int64_t> ticks{-2, 0, std::numeric_limits<int64_t>::min(), 3, int64_t{1} << 40};
  check_column({.type = ValueType::kTicks, .values = strided(ticks), .tick = 1'000'000'000},
               {-2e9, 0, kNaN, 3e9, 0x1p40 * 1e9});
}

TEST(the_origin_is_subtracted_before_rounding) {
  constexpr uint64_t kLarge = uint64_t{3} << 62;
  const std::vector<uint64_t> items{kLarge + 1, kLarge - 1, kLarge, kLarge + 2};
  check_column({ValueType::kUInt64, strided(items)}, {1, -1, 0, 2}, 0x3p62);
  check_column({ValueType::kInt64, strided(items)}, {1, -1, 0, 2}, -0x1p62);
}

TEST(a_value_that_names_no_level_is_missing) {
  CHECK_EQ(level_of(0, 3), 0);
  CHECK_EQ(level_of(2, 3), 2);
  for (const double value : {-1.0, 3.0, 1e300, kNaN}) CHECK_EQ(level_of(value, 3), kNone);
}

TEST(a_source_whose_batches_do_not_add_up_is_refused) {
  struct Unsteady final : TableSource {
    size_t served = 0;
    size_t rows() const override { return 10; }
    void scan(Range, FunctionRef<void(const TableView&)> visit) override { visit({served, {}}); }
  } source;
  for (const size_t served : {9, 11}) {
    source.served = served;
    CHECK_THROWS(InvalidInput, "changed shape",
                 scan_checked(source, {}, [](const TableView&, size_t) {}));
  }
}

}  // namespace
}  // namespace sapwood::test
