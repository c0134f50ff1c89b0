// Reads the values that a model's rules test, input columns and derived columns alike, from a table
// in GPU memory. It is the counterpart of serve/features.hpp.
#pragma once

#include "model/model.hpp"
#include "table.cuh"

namespace sapwood::cuda {

// The counterpart of HostAddress: it uploads an evaluator's arrays, and owns them.
class DeviceAddress {
 public:
  template <class T>
  const T* operator()(const std::vector<T>& array) const {
    return reinterpret_cast<const T*>(
        arrays_.emplace_back().assign(std::as_bytes(std::span(array))));
  }

 private:
  mutable std::vector<DeviceArray<std::byte>> arrays_;
};

struct FlatDerivedColumn {
  AllTransforms::AnyEvaluator evaluator;
  InputColumns inputs;
  uint32_t output;
};

// std::visit can throw, so it cannot run on a device.
template <class... Evaluators>
__device__ double evaluate(const std::variant<Evaluators...>& any, double first, double second,
                           uint32_t output) {
  double value = 0;
  const auto try_kind = [&](const auto* evaluator) {
    if (evaluator) value = (*evaluator)(first, second)[output];
  };
  (try_kind(std::get_if<Evaluators>(&any)), ...);
  return value;
}

// What a kernel needs to read one table.
struct FeatureReader {
  const ColumnView* columns;
  const double* origins;
  const FlatDerivedColumn* derived;
  FeatureId first_derived;

  __device__ double input(FeatureId column, RowId row) const {
    return value_at(columns[column], row, origins[column]);
  }

  // As FeatureRun::read.
  __device__ double value_of(FeatureId feature, RowId row) const {
    if (feature < first_derived) return input(feature, row);
    const FlatDerivedColumn& column = derived[feature - first_derived];
    const double second = column.inputs.is_pair() ? input(column.inputs.second, row) : kNaN;
    return evaluate(column.evaluator, input(column.inputs.first, row), second, column.output);
  }
};

// A model's origins and transforms in GPU memory. They serve any number of tables.
class DeviceFeatures {
 public:
  explicit DeviceFeatures(const Model& model);

  // The reader is valid until the next wait(). The table must have the schema's columns.
  FeatureReader reader(const TableView& table) const;

 private:
  DeviceArray<double> origins_;
  DeviceAddress transform_arrays_;
  DeviceArray<FlatDerivedColumn> derived_;
};

}  // namespace sapwood::cuda
