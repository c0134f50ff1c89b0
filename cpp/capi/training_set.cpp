#include "capi/training_set.hpp"

#include "train/ranks.hpp"

namespace sapwood::capi {
namespace {

using train::ranks_of;
using train::RowMask;
using train::SchemaBuilder;

train::ColumnSummary summary_of(Communicator& workers, const Column& column,
                                const std::string& name, size_t rows, const RowMask& mask) {
  train::ColumnSummary summary{column.kind};
  if (is_categorical(column.kind)) summary = levels_seen(column, rows, mask);
  if (is_categorical(column.kind) ? !summary.levels.empty() : has_values(column.cells.view, rows)) {
    summary.description =
        text("column '", name, "' holds ", phrase(column.kind), " on worker ", workers.rank());
  }
  if (column.levels && column.levels->declared) {
    summary.declared = column.levels->names;
    summary.ordered = column.levels->ordered;
  }
  summary.is_categories = column.is_categories || (column.levels && column.levels->declared);
  return summary;
}

class CallerTable final : public train::Table {
 public:
  CallerTable(Communicator& workers, const sapwood_table& table)
      : workers_(workers), table_(table) {}

  Schema columns() override {
    Schema schema{{}, table_.is_named()};
    for (const Column& column : table_.columns)
      schema.named ? schema.features.push_back({*column.name}) : schema.add_plain(1);
    return schema;
  }

  void summarize(const RowMask& rows, SchemaBuilder& builder) override {
    const Schema& schema = builder.columns();
    const std::vector<size_t> positions = positions_in(table_, schema);
    for (size_t id = 0; id < positions.size(); ++id) {
      Column column = table_.columns[positions[id]];
      if (builder.mode() == SchemaBuilder::Mode::kExtend) {
        // `read` refuses a column of another kind. Any numbers may be an earlier model's
        // categories.
        const ColumnKind kind = schema.features[id].kind;
        if (!is_categorical(kind) || (kind == ColumnKind::kText) != bool(column.levels)) continue;
        column.kind = kind;
      }
      builder.add(id, summary_of(workers_, column, schema.name(id), table_.rows, rows));
    }
  }

  // The columns are copied only if rows are left out.
  std::unique_ptr<TableSource> read(const RowMask& rows, const Schema& schema,
                                    const std::vector<bool>& any_kind) override {
    sapwood_table some{table_.rows, table_.columns};
    if (!rows.empty()) {
      const std::vector<RowId> selected = train::selected_rows(rows, table_.rows);
      some.rows = selected.size();
      for (Column& column : some.columns) column.cells = some_rows(column.cells.view, selected);
    }
    auto matched = std::make_unique<MatchedTable>(some, schema, CellReader(schema, any_kind));
    matched->share_forms(workers_);
    return matched;
  }

  std::optional<TimeZone> time_zone(FeatureId id) override {
    const std::shared_ptr<const TimeZone>& zone = table_.columns[id].zone;
    return zone ? std::optional(*zone) : std::nullopt;
  }

 private:
  Communicator& workers_;
  const sapwood_table& table_;
};

// Labels are read as a column of categories is.
train::Target to_target(Communicator& workers, const Column& labels, size_t rows,
                        std::string name) {
  SchemaBuilder builder({{{"labels"}}}, SchemaBuilder::Mode::kNew, name);
  builder.add(0, summary_of(workers, labels, "labels", rows, {}));
  const Schema schema = std::move(builder).finish(workers).schema;
  std::vector<double> places(rows);
  read_values(conform(labels, rows, schema, 0, CellReader(schema)).view, {0, rows}, 0,
              places.data());
  return {std::move(name),
          std::move(places),
          {schema.features[0].levels, labels.levels ? "object" : "int64"}};
}

// Throws unless the rows that have weight differ in `ranks`.
void require_several(Communicator& workers, const train::TrainingSet& set,
                     std::span<const uint32_t> ranks, const char* thing) {
  const RowMask rows = train::weighted_rows(workers, set);
  int64_t most[2] = {-1, -int64_t{kNone}};  // of the ranks, and of their negatives
  for (size_t row = 0; row < ranks.size(); ++row) {
    if (!train::selects(rows, row)) continue;
    most[0] = std::max(most[0], int64_t{ranks[row]});
    most[1] = std::max(most[1], -int64_t{ranks[row]});
  }
  workers.allreduce_max(most);
  if (most[0] == -most[1])
    fail("the rows of ", set.name, " all have one ", thing, ". Give at least two, or set none.");
}

}  // namespace

void add_groups_and_time(Communicator& workers, const sapwood_table& table,
                         train::TrainingSet& set) {
  if (table.groups) set.groups = ranks_of(workers, *table.groups);
  if (table.text_groups) {
    const auto places = to_target(workers, *table.text_groups, table.rows, "the groups").values;
    set.groups = std::vector<uint32_t>(places.begin(), places.end());
  }
  if (table.time) set.time = ranks_of(workers, *table.time);
  if (set.groups) require_several(workers, set, *set.groups, "group");
  if (set.time) require_several(workers, set, *set.time, "time");
}

train::TrainingSet to_training_set(Communicator& workers, const sapwood_table& table,
                                   const std::string& name) {
  using Doubles = train::SharedArray<double>;
  if (table.columns.empty()) fail(name, " has no columns.");
  if (table.targets.empty() && table.labels.empty()) fail(name, " has no target and no labels.");
  if (workers.allreduce_sum(table.rows > 0) == 0) fail(name, " has no rows.");
  train::TrainingSet set{name, std::make_shared<CallerTable>(workers, table), nullptr, {}};
  for (const std::vector<double>& values : table.targets)
    set.targets.push_back({text("target ", set.targets.size(), " of ", name), Doubles(values)});
  for (const Column& labels : table.labels) {
    set.targets.push_back(to_target(workers, labels, table.rows,
                                    text("label column ", set.targets.size(), " of ", name)));
  }
  if (workers.allreduce_sum(!table.weights.empty()) > 0)
    set.weights =
        table.weights.empty() ? Doubles(std::vector(table.rows, 1.0)) : Doubles(table.weights);
  for (size_t k = 0; k < table.offsets_per_row; ++k) {
    std::vector<double> offsets(table.rows);
    for (size_t row = 0; row < table.rows; ++row)
      offsets[row] = table.offsets[row * table.offsets_per_row + k];
    set.offsets.emplace_back(std::move(offsets));
  }
  if (table.queries) set.queries = ranks_of(workers, *table.queries);
  return set;
}

}  // namespace sapwood::capi
