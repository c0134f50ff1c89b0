// Random models with every kind of node, and rows that land on and beside their thresholds.
#pragma once

#include "model/model.hpp"
#include "support/tables.hpp"

namespace sapwood::test {

struct TreeShape {
  size_t splits;
  // Whether it may have multiway nodes, surrogates, reversed rules, and rows shared out or stopped.
  bool general = false;
  uint32_t width = 1;
};

// The model has three classes, three numeric features and two categorical ones.
Model random_model(const std::vector<TreeShape>& trees, uint64_t seed);

// Includes missing and infinite values, and unknown levels.
Table random_rows(const Schema& schema, size_t rows, uint64_t seed);

}  // namespace sapwood::test
