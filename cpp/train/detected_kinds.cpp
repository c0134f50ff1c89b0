#include "train/detected_kinds.hpp"

namespace sapwood::train {
namespace {

class DetectedTable final : public Table {
 public:
  DetectedTable(std::shared_ptr<Table> table, Schema columns, std::map<size_t, TimeZone> zones)
      : table_(std::move(table)), columns_(std::move(columns)), zones_(std::move(zones)) {}

  Schema columns() override { return columns_; }

  void summarize(const RowMask& rows, SchemaBuilder& builder) override {
    table_->summarize(rows, builder);
  }

  std::unique_ptr<TableSource> read(const RowMask& rows, const Schema& schema,
                                    const std::vector<bool>& any_kind) override {
    return table_->read(rows, schema, any_kind);
  }

  std::optional<TimeZone> time_zone(FeatureId id) override {
    return zones_.contains(id) ? zones_.at(id) : table_->time_zone(id);
  }

 private:
  std::shared_ptr<Table> table_;
  Schema columns_;
  std::map<size_t, TimeZone> zones_;
};

}  // namespace

Schema detect_kinds(Communicator& workers, TrainingSet& set, const Detection& detection) {
  SchemaBuilder builder(set.table->columns(), SchemaBuilder::Mode::kNew, set.name, detection);
  Schema columns = builder.columns();
  set.table->summarize(weighted_rows(workers, set), builder);
  InferredSchema inferred = std::move(builder).finish(workers);
  for (const size_t id : inferred.detected) columns.features.edit(id) = inferred.schema.feature(id);
  if (!inferred.detected.empty())
    set.table =
        std::make_shared<DetectedTable>(set.table, std::move(columns), std::move(inferred.zones));
  return std::move(inferred.schema);
}

}  // namespace sapwood::train
