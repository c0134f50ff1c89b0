// Matches a table's columns to a schema.
#include <numeric>
#include <unordered_map>

#include "capi/table.hpp"

namespace sapwood::capi {
namespace {

constexpr size_t kTwice = ~size_t{0};

constexpr int64_t bit(ValueType type) { return int64_t{1} << static_cast<int>(type); }

// Follows NumPy's type promotion: integers stay exact if one type holds them all.
ValueType common_form(int64_t types) {
  using enum ValueType;
  constexpr int64_t kNarrowSigned = bit(kInt8) | bit(kInt16) | bit(kInt32);
  if (types & bit(kTicks)) return kTicks;
  if (types & (bit(kFloat32) | bit(kFloat64))) return kFloat64;
  if (types & bit(kUInt64)) return types & (kNarrowSigned | bit(kInt64)) ? kFloat64 : kUInt64;
  return types & bit(kInt64) ? kInt64 : kFloat64;
}

// For each column, the form in which every worker must hold it. See form_of.
std::vector<ValueType> common_forms(Communicator& workers, const TableView& table) {
  std::vector<int64_t> types;
  for (const ColumnView& view : table.columns)
    types.push_back(has_values(view, table.rows) ? bit(view.type) : 0);
  const std::vector<int64_t> all = workers.allgather(types);
  for (size_t i = 0; i < all.size(); ++i) types[i % types.size()] |= all[i];
  std::vector<ValueType> forms(types.size());
  std::ranges::transform(types, forms.begin(), common_form);
  return forms;
}

// For each column, the coarsest unit in which any worker holds times. Text is read in microseconds,
// unless all of a worker's times fit nanoseconds.
std::vector<int64_t> common_ticks(Communicator& workers, const TableView& table) {
  std::vector<int64_t> ticks;
  for (const ColumnView& view : table.columns) ticks.push_back(view.tick);
  const std::vector<int64_t> all = workers.allgather(ticks);
  for (size_t i = 0; i < all.size(); ++i)
    ticks[i % ticks.size()] = std::max(ticks[i % ticks.size()], all[i]);
  return ticks;
}

}  // namespace

std::vector<size_t> positions_in(const sapwood_table& table, const Schema& schema) {
  std::vector<size_t> positions(schema.features.size());
  if (!table.is_named() || !schema.named) {
    require_columns(table.columns.size(), schema);
    std::iota(positions.begin(), positions.end(), 0);
    return positions;
  }
  std::unordered_map<std::string_view, size_t> by_name;
  for (size_t position = 0; position < table.columns.size(); ++position) {
    const auto [found, is_new] = by_name.try_emplace(*table.columns[position].name, position);
    if (!is_new) found->second = kTwice;
  }
  for (size_t i = 0; i < positions.size(); ++i) {
    const std::string& name = schema.features[i].name;
    const auto found = by_name.find(name);
    if (found == by_name.end())
      fail("the model needs a column that the table lacks: '", name, "'.");
    if (found->second == kTwice) fail("the table has several columns named '", name, "'.");
    positions[i] = found->second;
  }
  return positions;
}

MatchedTable::MatchedTable(const sapwood_table& table, const Schema& schema,
                           const CellReader& reader)
    : view_{table.rows, {}} {
  const std::vector<size_t> positions = positions_in(table, schema);
  for (FeatureId id = 0; id < positions.size(); ++id) {
    Cells cells = conform(table.columns[positions[id]], table.rows, schema, id, reader);
    is_sparse_ &= cells.view.sparse;
    view_.columns.push_back(cells.view);
    owners_.push_back(std::move(cells.owner));
  }
}

void MatchedTable::share_forms(Communicator& workers) {
  if (workers.size() == 1) return;
  const std::vector<ValueType> forms = common_forms(workers, view_);
  const std::vector<int64_t> ticks = common_ticks(workers, view_);
  for (size_t id = 0; id < forms.size(); ++id) {
    const ColumnView& view = view_.columns[id];
    if (form_of(view) == forms[id] && view.tick == ticks[id]) continue;
    Cells cells = ticks[id] > 1 ? in_ticks(view, view_.rows, ticks[id])
                                : in_form(view, view_.rows, forms[id]);
    is_sparse_ = false;
    view_.columns.edit(id) = cells.view;
    owners_[id] = std::move(cells.owner);
  }
}

void MatchedTable::scan(Range columns, FunctionRef<void(const TableView&)> visit) {
  TableView some{view_.rows, {}};
  for (size_t id = columns.begin; id < columns.end; ++id) some.columns.push_back(view_.columns[id]);
  visit(some);
}

}  // namespace sapwood::capi
