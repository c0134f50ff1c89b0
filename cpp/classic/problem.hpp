// What a single tree learns from: a ranked table, its targets, and the cases that reach a node.
#pragma once

#include <span>
#include <vector>

#include "base/small_vector.hpp"
#include "data/examples.hpp"
#include "data/ranked_table.hpp"
#include "model/model.hpp"

namespace sapwood {

// Scores this close, in proportion, differ only by rounding. The first of them wins.
inline constexpr double kTie = 1e-12;

using NodeValues = SmallVector<NodeValue, 2>;

// No case weighs nothing, even if its weight underflows.
inline constexpr double kMinCaseWeight = std::numeric_limits<double>::min();

// A row, or the share of one, at a node.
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
  size_t declared_classes = 0;     // C4.5: those that never occur count too
  std::vector<int> monotone;       // CART: -1, 0 or 1 for each feature, or empty
  std::vector<FeatureId> ordinal;  // CHAID: the categorical features whose levels are in order
  std::vector<Fold> folds;         // CART: if empty, rows are dealt into folds
  // By output, or empty. They multiply the cases' weights, but CHAID's tests and AdaBoost's errors
  // go by the rows' own.
  std::vector<double> class_weights;
};

// All that a tree learns from, but for the table.
struct ProblemTargets {
  size_t targets = 1;
  std::vector<uint32_t> first_output;  // of each target, and last the number of outputs
  bool classifies = false;
  std::vector<Classes> classes;
  std::span<const double> y;    // by row and target
  std::vector<double> weights;  // by row; empty if all are 1
  TreeExtras extras;
  // In a table of windows, this many rows come from one of the caller's, and share its targets.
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

  // Of a node's prediction for a row, as a mean over the targets: 1 for a wrong class, or else the
  // square of the gap, or its size.
  double error_at(const Tree& tree, NodeId node, RowId row, bool absolute = false) const;

  // The case's weight, without that of its class.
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

// All but the table. Weights whose mean is below `min_mean_weight` are scaled up to a mean of 1.
Problem make_problem(std::span<const Classes> classes, LabelledRows rows, TreeExtras extras,
                     double min_mean_weight);

// For each of the caller's rows, its fold. They are shuffled, and stratified by the first target.
std::vector<uint32_t> assign_folds(const Problem& problem, size_t folds, uint64_t seed);

inline double weight_of(std::span<const Case> cases) {
  double total = 0;
  for (const Case& each : cases) total += each.weight;
  return total;
}

}  // namespace sapwood
