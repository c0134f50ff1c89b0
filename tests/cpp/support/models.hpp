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

// The same with plain binary trees, in which only the first feature is numeric. The others have
// statistics: some alone, and all in pairs.
Model random_model_with_statistics(const std::vector<TreeShape>& trees, uint64_t seed);

// A row's features: its columns less their origins, then target statistics by linear search.
std::vector<double> plain_features(const Model& model, std::vector<double> columns);

// Includes missing and infinite values, and unknown levels.
Table random_rows(const Schema& schema, size_t rows, uint64_t seed);

}  // namespace sapwood::test
