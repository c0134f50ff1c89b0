// A schema is learnt from the training table, and every table is then matched to it.
#include <numeric>
#include <unordered_map>

#include "capi/census.hpp"
#include "capi/table.hpp"

namespace sapwood::capi {
namespace {

constexpr size_t kTwice = ~size_t{0};

// Each feature's place among the table's columns.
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

}  // namespace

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
  for (size_t id = 0; id < forms.size(); ++id) {
    if (form_of(view_.columns[id]) == forms[id]) continue;
    Cells cells = in_form(view_.columns[id], view_.rows, forms[id]);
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

Schema schema_of(Communicator& workers, const sapwood_table& table, bool as_declared) {
  Schema schema{{}, table.is_named()};
  for (Feature& feature : census(workers, table.columns, table.rows)) {
    const auto& levels = table.columns[schema.features.size()].levels;
    if (levels && (as_declared ? levels->declared : levels->ordered)) {
      feature.levels = levels->names;
      feature.ordered = !as_declared;
    }
    const bool is_plain = !schema.named && feature.kind == ColumnKind::kNumber;
    is_plain ? schema.add_plain(1) : schema.features.push_back(std::move(feature));
  }
  return schema;
}

}  // namespace sapwood::capi
