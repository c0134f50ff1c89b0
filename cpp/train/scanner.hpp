// Multi-grained scanning (Zhou and Feng): forests learn from every window of a row under the row's
// label, and their class vectors for each position become the row's features.
#pragma once

#include "train/forest_layer.hpp"

namespace sapwood::train {

struct ScannerSettings {
  explicit ScannerSettings(Parameters given, Declarations* declared = nullptr);

  Value windows, input_shape;  // which are read with the table
  size_t stride, pooling;
  std::optional<ForestLayer> forests;
  Parameters in_force;
};

// If `features` is not null it gets each row's, from the trees that saw no related row.
Model train_scanner(Context& context, const Job& job, const ScannerSettings& settings,
                    const TreeData& data, const EnsembleHoldOut& hold_out,
                    std::vector<float>* features);

// As in "window7x7_forest0_at12_cat".
std::vector<std::string> scanner_feature_names(const Model& scanner);

Parameters scanner_settings(const std::string& family, Parameters given, Goal goal,
                            Declarations& declared);
std::unique_ptr<Fit> start_scanner(Context& context, Job job);

}  // namespace sapwood::train
