#include "support/tables.hpp"

#include <cmath>

#include "base/error.hpp"
#include "support/rng.hpp"

namespace sapwood::test {
namespace {

TableView slice(const TableView& table, Range rows, Range columns) {
  TableView part{rows.size(), {}, table.on_device};
  for (size_t index = columns.begin; index < columns.end; ++index) {
    ColumnView column = table.columns[index];
    column.values.data += static_cast<ptrdiff_t>(rows.begin) * column.values.stride;
    part.columns.push_back(column);
  }
  return part;
}

}  // namespace

void Table::add(std::vector<double> values, size_t levels) {
  Feature feature{text("x", columns.size()), levels > 0 ? ColumnKind::kText : ColumnKind::kNumber};
  for (size_t level = 0; level < levels; ++level) feature.levels.push_back(text("level ", level));
  schema.features.push_back(std::move(feature));
  columns.push_back(std::move(values));
}

TableView Table::view(Range some) const {
  TableView whole{rows(), {}};
  for (const auto& values : columns) whole.columns.push_back({.values = strided(values)});
  return slice(whole, some, {0, columns.size()});
}

Table random_table(const TableShape& shape, uint64_t seed) {
  Rng rng(seed);
  Table table;
  std::vector<double> values(shape.rows);
  for (size_t column = 0; column < shape.numeric; ++column) {
    for (double& value : values) {
      value = column % 3 == 2 ? std::round(2 * rng.bell()) : rng.bell();
      if (column % 2 == 1 && rng.chance(0.2)) value = kNaN;
    }
    table.add(values);
  }
  for (size_t column = 0; column < shape.levels.size(); ++column) {
    for (double& value : values) {
      value = static_cast<double>(rng.below(shape.levels[column]));
      if (column % 2 == 1 && rng.chance(0.1)) value = -1;
    }
    table.add(values, shape.levels[column]);
  }
  std::vector<size_t> hot;
  for (size_t row = 0; row < shape.rows && shape.mostly_constant > 0; ++row)
    hot.push_back(rng.below(11));
  for (size_t column = 0; column < shape.mostly_constant; ++column) {
    const double share = column % 3 == 0 ? 0.2 : column % 3 == 1 ? 0.04 : 0.01;
    const double common = column % 7 == 3 ? kNaN : column % 7 == 5 ? 1 : 0;
    for (size_t row = 0; row < shape.rows; ++row) {
      const double other = column % 5 == 1 && rng.chance(0.3) ? kNaN
                           : column % 2                       ? rng.bell()
                                                              : double(rng.below(6));
      values[row] = column < 10 ? hot[row] == column : rng.chance(share) ? other : common;
    }
    table.add(values);
  }
  return table;
}

void MemorySource::scan(Range columns, FunctionRef<void(const TableView&)> visit) {
  for (size_t batch = 0; batch < ceil_div(rows(), batch_rows_); ++batch) {
    visit(slice(table_, run(batch, batch_rows_, rows()), columns));
  }
}

}  // namespace sapwood::test
