// Reads the values that a model's rules test: input columns and derived columns alike.
#pragma once

#include <vector>

#include "base/context.hpp"
#include "model/model.hpp"
#include "table/view.hpp"

namespace sapwood {

// For a short run of rows, since it holds all the outputs of a text transform for each.
class FeatureRun {
 public:
  static constexpr size_t kMostRows = 256;

  FeatureRun(const Model& model, const TableView& table, Range rows)
      : model_(model), table_(table), rows_(rows) {}

  // As read_values, for any feature that a rule may name. If features are read in ascending order,
  // each text is tokenized only once.
  void read(FeatureId feature, double* out) {
    model_.is_derived(feature) ? read_derived(feature, out) : read_column(feature, out);
  }

 private:
  void read_column(FeatureId id, double* out) const {
    read_values(table_.columns[id], rows_, model_.schema.features[id].origin, out);
  }
  void read_derived(FeatureId feature, double* out);
  void read_text_output(const TextFeatures& transform, uint32_t output, double* out);
  void read_cross(const CrossFeatures& transform, uint32_t output, double* out);
  const double* rounded(FeatureId id, const std::vector<double>& edges);

  // An input of cross features, which most of them share with others.
  struct RoundedColumn {
    FeatureId id;
    const std::vector<double>* edges;
    std::vector<double> values;
  };

  const Model& model_;
  const TableView& table_;
  const Range rows_;
  const TextFeatures* evaluated_ = nullptr;
  std::vector<double> text_outputs_;  // of that transform, by row
  std::vector<RoundedColumn> rounded_;
};

// About how many nanoseconds it takes to read these features of one row.
size_t reading_work(const Model& model, std::span<const FeatureId> features);

// Fills `out` by derived column and row.
void read_derived_columns(Context& context, const Model& model, const TableView& table,
                          std::span<double> out);

}  // namespace sapwood
