// What a single tree learns from: a ranked table, its targets, and the cases that reach a node.
#pragma once

#include <span>
#include <vector>

#include "base/small_vector.hpp"
#include "data/examples.hpp"
#include "data/ranked_table.hpp"
#include "model/model.hpp"

namespace sapwood {

// The relative tolerance for ties: closer scores differ only by rounding, and the first one wins.
inline constexpr double kTie = 1e-12;

using NodeValues = SmallVector<NodeValue, 2>;

// Every case has at least this weight, even if its true weight underflows.
inline constexpr double kMinCaseWeight = std::numeric_limits<double>::min();

// A training row at a node. As in C4.5, it may carry only a fraction of the row's weight.
struct Case {
  RowId row;
  uint32_t label;  // its class in the first target
  double weight;
};

struct Fold {
  std::vector<RowId> training;  // a row may be there several times
  std::vector<RowId> held_out;
};

// The settings that are lists, or that come from the data's types.
struct TreeExtras {
  size_t declared_classes = 0;     // includes classes that no row has
  std::vector<int> monotone;       // CART: -1, 0 or 1 for each feature, or empty
  std::vector<FeatureId> ordinal;  // CHAID: the categorical features whose levels are in order
  std::vector<Fold> folds;         // CART: if empty, assign_folds makes them
  // By output, or empty. They multiply the cases' weights, but CHAID's tests and AdaBoost's errors
  // use the row weights alone.
  std::vector<double> class_weights;
};

// A Problem without its table: the targets, the weights and the settings that come with the data.
struct ProblemTargets {
  size_t targets = 1;
  std::vector<uint32_t> first_output;  // for each target, followed by the number of outputs
  bool classifies = false;
  std::vector<Classes> classes;
  std::span<const double> y;    // by row and target
  std::vector<double> weights;  // by row; empty if all are 1
  TreeExtras extras;
  // In a window table, each input row expands to this many rows, which share its targets.
  uint32_t stride = 1;
  Windows windows;
};

struct Problem : ProblemTargets {
  RankedTable table;

  uint32_t outputs() const { return first_output.back(); }
  size_t width() const { return table.columns.size(); }
  size_t input_rows() const { return table.rows / stride; }
  size_t input_row(RowId row) const { return stride == 1 ? row : row / stride; }
  double weight(RowId row) const { return weights.empty() ? 1 : weights[input_row(row)]; }
  double target(RowId row, size_t index = 0) const { return y[input_row(row) * targets + index]; }
  uint32_t output_of(RowId row, size_t index) const {
    return first_output[index] + static_cast<uint32_t>(target(row, index));
  }

  // The loss of a node's prediction for a row, averaged over the targets: 0-1 loss for
  // classification, and otherwise squared or absolute error.
  double error_at(const Tree& tree, NodeId node, RowId row, bool absolute = false) const;

  // The case's weight without its class weight.
  double frequency(const Case& each) const {
    return extras.class_weights.empty() ? each.weight
                                        : each.weight / extras.class_weights[each.label];
  }

  Case case_of(RowId row, double share = 1) const { return case_of(row, share, weight(row)); }

  // With another weight in place of the row's own.
  Case case_of(RowId row, double share, double row_weight) const {
    for (size_t t = 0; t < targets && !extras.class_weights.empty(); ++t) {
      share *= extras.class_weights[output_of(row, t)];
    }
    return {row, classifies ? output_of(row, 0) : 0, larger(share * row_weight, kMinCaseWeight)};
  }
};

// Fills in everything except `table`. Weights whose mean is below `min_mean_weight` are scaled up
// to a mean of 1.
Problem make_problem(std::span<const Classes> classes, LabelledRows rows, TreeExtras extras,
                     double min_mean_weight);

// Returns each input row's fold. The folds are shuffled, and stratified by the first target.
std::vector<uint32_t> assign_folds(const Problem& problem, size_t folds, uint64_t seed);

inline double weight_of(std::span<const Case> cases) {
  double total = 0;
  for (const Case& each : cases) total += each.weight;
  return total;
}

}  // namespace sapwood
