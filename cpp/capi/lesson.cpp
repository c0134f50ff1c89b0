#include "capi/lesson.hpp"

#include <algorithm>
#include <numeric>

#include "base/radix_sort.hpp"
#include "capi/census.hpp"

namespace sapwood::capi {
namespace {

Column some_of(Column column, size_t all, const Rows& rows) {
  if (rows.size() < all) column.cells = some_rows(column.cells.view, rows);
  return column;
}

// Labels are read as a column of categories is.
std::vector<double> places_of(const Column& labels, const Classes& classes, size_t rows) {
  const ColumnKind kind =
      classes.type == "object" ? ColumnKind::kText : ColumnKind::kNumberCategory;
  const Schema schema{{{"labels", kind, 0, classes.labels}}};
  const Cells codes = conform(labels, rows, schema, 0, CellReader(schema));
  std::vector<double> places(rows);
  read_values(codes.view, {0, rows}, 0, places.data());
  return places;
}

// Calls visit(i, output) for the class of each target of each row.
template <class Visit>
void for_each_class(std::span<const double> targets, std::span<const Classes> classes,
                    const Visit& visit) {
  for (size_t t = 0, first = 0; t < classes.size(); first += classes[t++].labels.size()) {
    for (size_t i = 0; i * classes.size() < targets.size(); ++i)
      visit(i, first + static_cast<size_t>(targets[i * classes.size() + t]));
  }
}

double weight_of(const sapwood_table& table, RowId row) {
  return table.weights.empty() ? 1 : table.weights[row];
}

// By target and then class. Each worker goes on from the sums of the one before, so they round as
// one process's do.
std::vector<double> class_totals(Communicator& workers, const sapwood_table& table,
                                 std::span<const Classes> classes, const Rows& rows) {
  const std::vector<double> targets = targets_of(table, classes, rows);
  std::vector<double> totals;
  for (const Classes& target : classes) totals.resize(totals.size() + target.labels.size());
  for (size_t turn = 0; turn < workers.size(); ++turn) {
    ByteWriter out;
    if (turn == workers.rank()) {
      for_each_class(targets, classes,
                     [&](size_t i, size_t output) { totals[output] += weight_of(table, rows[i]); });
      out.array<double>(totals);
    }
    totals = ByteReader(workers.allgather_messages(std::move(out.bytes()))[turn]).array<double>();
  }
  return totals;
}

}  // namespace

Rows counted_rows(Communicator& workers, const sapwood_table& table) {
  Rows rows;
  for (RowId row = 0; row < table.rows; ++row) {
    if (weight_of(table, row) > 0) rows.push_back(row);
  }
  if (workers.allreduce_sum(table.rows > 0) == 0) fail("a table has no rows.");
  if (workers.allreduce_sum(!rows.empty()) == 0) fail("every row's weight is 0.");
  return rows;
}

std::vector<Classes> classes_of(Communicator& workers, const sapwood_table& table,
                                const Rows& rows) {
  std::vector<Column> labels;
  for (const Column& all : table.labels) labels.push_back(some_of(all, table.rows, rows));
  std::vector<Classes> classes;
  for (Feature& found : census(workers, labels, rows.size()))
    classes.push_back(
        {std::move(found.levels), found.kind == ColumnKind::kText ? "object" : "int64"});
  return classes;
}

std::vector<double> targets_of(const sapwood_table& table, std::span<const Classes> classes,
                               const Rows& rows) {
  const size_t count = table.targets.size() + table.labels.size();
  std::vector<double> targets(rows.size() * count);
  for (size_t t = 0; t < count; ++t) {
    const std::vector<double> all =
        classes.empty() ? table.targets[t] : places_of(table.labels[t], classes[t], table.rows);
    for (size_t i = 0; i < rows.size(); ++i) {
      if (!classes.empty() && all[rows[i]] < 0)
        fail("the label of row ", rows[i], " is not among the classes in training.");
      targets[i * count + t] = all[rows[i]];
    }
  }
  return targets;
}

std::vector<double> balancing_weights(Communicator& workers, const sapwood_table& table,
                                      std::span<const Classes> classes, const Rows& rows) {
  std::vector<double> totals = class_totals(workers, table, classes, rows);
  for (size_t t = 0, first = 0; t < classes.size(); first += classes[t++].labels.size()) {
    const auto own = std::span(totals).subspan(first, classes[t].labels.size());
    const double share = std::accumulate(own.begin(), own.end(), 0.0) /
                         double(std::ssize(own) - std::ranges::count(own, 0.0));
    for (double& total : own) total = total > 0 ? share / total : 1;
  }
  return totals;
}

std::vector<uint32_t> queries_of(Communicator& workers, const sapwood_table& table,
                                 const Rows& rows) {
  if (!table.has_queries) return {};
  std::vector<int64_t> distinct;
  for (const RowId row : rows) distinct.push_back(table.queries[row]);
  keep_distinct(distinct);
  distinct = workers.allgather(distinct);
  keep_distinct(distinct);
  std::vector<uint32_t> ranks;
  for (const RowId row : rows)
    ranks.push_back(
        uint32_t(std::ranges::lower_bound(distinct, table.queries[row]) - distinct.begin()));
  return ranks;
}

Lesson::Lesson(Communicator& workers, const sapwood_table& table, const Rows& rows,
               std::span<const Classes> classes, std::span<const double> class_weights)
    : columns_{rows.size()},
      targets_(targets_of(table, classes, rows)),
      queries_(queries_of(workers, table, rows)) {
  for (const Column& column : table.columns)
    columns_.columns.push_back(some_of(column, table.rows, rows));
  if (workers.allreduce_sum(!table.weights.empty()) > 0 || !class_weights.empty()) {
    for (const RowId row : rows) weights_.push_back(weight_of(table, row));
  }
  if (!class_weights.empty()) {
    for_each_class(targets_, classes,
                   [&](size_t i, size_t output) { weights_[i] *= class_weights[output]; });
  }
  for (size_t k = 0; k < table.offsets_per_row; ++k) {
    for (const RowId row : rows) offsets_.push_back(table.offsets[row * table.offsets_per_row + k]);
  }
}

}  // namespace sapwood::capi
