// What a single tree learns from: a ranked table, its targets, and the cases that reach a node.
#pragma once

#include <span>
#include <vector>

#include "data/ranked_table.hpp"

namespace sapwood {

// Scores this close, in proportion, differ only by rounding. The first of them wins.
inline constexpr double kTie = 1e-12;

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
};

struct Problem {
  RankedTable table;
  size_t targets = 1;
  std::vector<uint32_t> first_output;  // of each target, and last the number of outputs
  bool classifies = false;
  std::span<const double> y;    // by row and target
  std::vector<double> weights;  // by row; empty if all are 1
  TreeExtras extras;

  uint32_t outputs() const { return first_output.back(); }
  size_t width() const { return table.columns.size(); }
  double weight(RowId row) const { return weights.empty() ? 1 : weights[row]; }
  double target(RowId row, size_t index = 0) const { return y[row * targets + index]; }

  Case case_of(RowId row, double share = 1) const {
    return {row, classifies ? static_cast<uint32_t>(target(row)) : 0, share * weight(row)};
  }
};

inline double weight_of(std::span<const Case> cases) {
  double total = 0;
  for (const Case& each : cases) total += each.weight;
  return total;
}

}  // namespace sapwood
