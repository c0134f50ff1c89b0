// Sparse matrices are copied to the one layout that the core reads: CSC, with sorted row indices.
#include <algorithm>
#include <numeric>

#include "base/buffer.hpp"
#include "capi/table.hpp"

using namespace sapwood;
using namespace sapwood::capi;

namespace {

struct Entries {
  std::vector<double> values;
  std::vector<int32_t> rows;

  // Sorts one column's entries by row, and sums duplicates. Returns how many are left.
  size_t sum_duplicates(Range column) {
    const auto own = std::span(rows).subspan(column.begin, column.size());
    if (std::ranges::adjacent_find(own, std::greater_equal()) == own.end()) return own.size();
    std::vector<std::pair<int32_t, double>> pairs;
    for (size_t i = column.begin; i < column.end; ++i) pairs.emplace_back(rows[i], values[i]);
    std::ranges::stable_sort(pairs, {}, [](const auto& pair) { return pair.first; });
    size_t end = column.begin;
    for (const auto& [row, value] : pairs) {
      const bool repeats = end > column.begin && rows[end - 1] == row;
      end += !repeats;
      rows[end - 1] = row;
      values[end - 1] = repeats ? values[end - 1] + value : value;
    }
    return end - column.begin;
  }

  ColumnView view(size_t first, size_t stored) const {
    return {.values = {reinterpret_cast<const char*>(values.data() + first), sizeof(double)},
            .sparse = true,
            .stored_rows = {reinterpret_cast<const char*>(rows.data() + first), sizeof(int32_t)},
            .stored = stored};
  }
};

// The shape of the caller's matrix. A line is a row of a CSR matrix, or a column of a CSC one.
template <class Index>
struct Compressed {
  bool by_row;
  size_t across;
  std::span<const Index> starts;
  const Index* indices;

  // Calls visit(place, row, column) for each entry.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (size_t line = 0; line + 1 < starts.size(); ++line) {
      for (auto place = size_t(starts[line]); place < size_t(starts[line + 1]); ++place) {
        const auto index = static_cast<size_t>(indices[place]);
        if (index >= across) {
          fail("the sparse matrix is damaged: ", by_row ? "row " : "column ", line,
               " has the index ", indices[place], ", and it is ", across, " long.");
        }
        by_row ? visit(place, line, index) : visit(place, index, line);
      }
    }
  }
};

template <class Index>
void add_sparse(sapwood_table& table, size_t columns, bool by_row, bool is_single,
                const void* values, const Index* indices, const Index* starts) {
  const Compressed<Index> matrix{by_row, by_row ? columns : table.rows,
                                 given(starts, (by_row ? table.rows : columns) + 1, "starts"),
                                 indices};
  if (starts[0] < 0 || !std::ranges::is_sorted(matrix.starts))
    fail("the sparse matrix is damaged: its starts are out of order.");
  const auto stored = static_cast<size_t>(matrix.starts.back() - starts[0]);
  require_memory(12.0 * double(stored), "a copy of the sparse matrix");
  given(indices, stored, "indices");
  const Strided all{given(static_cast<const char*>(values), stored, "values").data(),
                    is_single ? 4 : 8};

  std::vector<size_t> ends(columns + 1);  // of the entries placed so far in each column
  matrix.for_each([&](size_t, size_t, size_t column) { ++ends[column + 1]; });
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  const auto entries = std::make_shared<Entries>();
  entries->values.resize(stored);
  entries->rows.resize(stored);
  matrix.for_each([&](size_t place, size_t row, size_t column) {
    entries->values[ends[column]] = is_single ? all.at<float>(place) : all.at<double>(place);
    entries->rows[ends[column]++] = static_cast<int32_t>(row);
  });

  std::vector<ColumnView> views;
  for (size_t j = 0, first = 0; j < columns; first = ends[j++])
    views.push_back(entries->view(first, entries->sum_duplicates({first, ends[j]})));
  for (const ColumnView& view : views)
    table.columns.push_back({.name = {}, .cells = {view, entries}});
}

}  // namespace

sapwood_status sapwood_table_add_sparse(sapwood_table* table, size_t columns, sapwood_layout layout,
                                        sapwood_type type, const void* values,
                                        sapwood_type index_type, const void* indices,
                                        const void* starts) {
  return guarded([&] {
    if (type != SAPWOOD_FLOAT64 && type != SAPWOOD_FLOAT32)
      fail("a sparse matrix's values must be SAPWOOD_FLOAT64 or SAPWOOD_FLOAT32.");
    if (index_type != SAPWOOD_INT32 && index_type != SAPWOOD_INT64)
      fail("a sparse matrix's indices must be SAPWOOD_INT32 or SAPWOOD_INT64.");
    given(table, "table").expect(columns);
    const auto add = [&]<class Index>(Index) {
      add_sparse(*table, columns, is_by_row(layout), type == SAPWOOD_FLOAT32, values,
                 static_cast<const Index*>(indices), static_cast<const Index*>(starts));
    };
    index_type == SAPWOOD_INT32 ? add(int32_t{}) : add(int64_t{});
  });
}
