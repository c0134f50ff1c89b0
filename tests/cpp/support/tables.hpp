// Tables in memory, and a source that serves them in batches.
#pragma once

#include <vector>

#include "table/view.hpp"

namespace sapwood::test {

inline constexpr size_t kOneBatch = kMaxRows;

template <class T>
Strided strided(const std::vector<T>& items) {
  return {reinterpret_cast<const char*>(items.data()), sizeof(T)};
}

struct Table {
  Schema schema;
  std::vector<std::vector<double>> columns;

  size_t rows() const { return columns[0].size(); }
  void add(std::vector<double> values, size_t levels = 0);  // numeric if there are no levels
  TableView view(Range some) const;
  TableView view() const { return view({0, rows()}); }
};

struct TableShape {
  size_t rows;
  size_t numeric;                   // every third has few values; every second has NaNs
  std::vector<size_t> levels = {};  // a categorical column for each; every second has NaNs
  size_t mostly_constant = 0;  // numeric columns of several kinds, the first ten of them one-hot
};

Table random_table(const TableShape& shape, uint64_t seed);

// Serves dense columns, which it borrows.
class MemorySource final : public TableSource {
 public:
  explicit MemorySource(TableView table, size_t batch_rows = kOneBatch)
      : table_(std::move(table)), batch_rows_(batch_rows) {}

  size_t rows() const override { return table_.rows; }
  bool on_device() const override { return table_.on_device; }
  void scan(Range columns, FunctionRef<void(const TableView&)> visit) override;

 private:
  TableView table_;
  size_t batch_rows_;
};

}  // namespace sapwood::test
