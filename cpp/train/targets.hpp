// The coding of a training set's targets: its classes, their weights, and the arrays that a learner
// takes. Labels of different types are the same class if they are equal, as 1, 1.0 and True are.
#pragma once

#include "train/training_set.hpp"

namespace sapwood::train {

// Each target's classes among the selected rows. There are none for regression.
std::vector<Classes> classes_in(Communicator& workers, const TrainingSet& set, const RowMask& rows);

// Throws unless the set has a column of labels for each of a model's lists of classes.
void require_targets_of(const TrainingSet& set, std::span<const Classes> classes);

// Gives each of several columns of labels both of the classes 0 and 1. Throws if one has another.
void require_indicators(TrainingSet& set);

// Throws unless each number is in the range. `wanted` completes "it must be".
void require_range(Context& context, const TrainingSet& set, double least, double most,
                   std::string_view wanted);

// A warning for each target that looks like a quantity, and not like classes.
std::vector<std::string> many_class_warnings(Communicator& workers, const TrainingSet& set);

// A factor for each class of each target. A class that is not listed has 1.
class ClassWeights {
 public:
  ClassWeights() = default;

  // `factors` follows the set's own classes.
  ClassWeights(const TrainingSet& set, const std::vector<std::vector<double>>& factors);

  // Gives every class the same total weight among the selected rows.
  static ClassWeights balanced(Communicator& workers, const TrainingSet& set, const RowMask& rows);

  // Multiplies each row's weight by those of its classes.
  TrainingSet apply(TrainingSet set) const;

  // For a learner that keeps class weights apart from the rows': these two give the factors of 0,
  // which leave rows out, and the others by output.
  ClassWeights zeros() const;
  std::vector<double> by_output(std::span<const Classes> classes) const;

 private:
  std::vector<double> factors_of(size_t target, const Classes& classes) const;

  std::vector<std::map<std::string, double>> by_target_;
};

// The selected rows' targets, as a learner takes them.
struct CodedTargets {
  size_t count;                // of targets
  SharedArray<double> values;  // by row and target. A class is its place in the model's classes
  SharedArray<double> weights;
  SharedArray<double> offsets;  // by raw score and row
  SharedArray<uint32_t> queries;
  SharedArray<uint32_t> groups = {};  // or none

  size_t rows() const { return values.size() / count; }
  RawTargets raw() const { return {values, weights}; }
};

// Throws if a selected row has a label that is not among the classes.
CodedTargets code_targets(const TrainingSet& set, const RowMask& rows,
                          std::span<const Classes> classes);

}  // namespace sapwood::train
