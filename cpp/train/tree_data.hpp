// A job's rows, as a single-tree learner takes them, alone or in an ensemble.
#pragma once

#include "classic/learner.hpp"
#include "train/input_transforms.hpp"
#include "train/validation_mode.hpp"

namespace sapwood::train {

// The settings that TreeData takes out of a job's, and records.
inline constexpr const char* kTreeDataSettings[] = {"class_weight", "monotonic_cst",
                                                    "ordinal_features"};

struct TreeData {
  // Takes the settings that depend on the data, whose names begin with `prefix`, out of the job's.
  // The job's table is widened. If the job has an earlier model, its columns and classes are kept.
  TreeData(Context& context, Job& job, const TreeFamily& family, const std::string& prefix,
           bool separates_class_weights = false);

  LabelledRows labelled_rows() const { return {*source, targets.raw()}; }

  RowMask rows;  // those that have weight
  InputTransforms transforms;
  Schema schema;  // with the derived columns
  std::vector<Classes> classes;
  CodedTargets targets;
  std::unique_ptr<TableSource> source;
  TreeExtras extras;
  Parameters recorded;  // the settings that the learner never sees
  ValidationMode validation_mode = ValidationMode::kAuto;
};

// Such as "column 'age' of X".
std::string column_title(const Schema& schema, size_t id, const TrainingSet& set);

}  // namespace sapwood::train
