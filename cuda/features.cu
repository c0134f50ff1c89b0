#include "features.cuh"

namespace sapwood::cuda {

DeviceFeatures::DeviceFeatures(const Model& model) : origins_(origins_in(model.schema)) {
  std::vector<FlatDerivedColumn> columns;
  const auto add = [&](const auto& kind) {
    const auto evaluator = evaluator_of(kind, transform_arrays_);
    for (uint32_t k = 0; k < kind.width(); ++k) columns.push_back({evaluator, kind.inputs, k});
  };
  for (const Transform& transform : model.derived.transforms()) std::visit(add, transform);
  derived_.assign(columns);
}

FeatureReader DeviceFeatures::reader(const TableView& table) const {
  require_readable(table);
  return {stage(table.columns.to_vector()), origins_.data(), derived_.data(),
          static_cast<FeatureId>(origins_.size())};
}

}  // namespace sapwood::cuda
