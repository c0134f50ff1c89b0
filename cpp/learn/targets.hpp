// A table's targets and weights, checked and ready to learn from.
#pragma once

#include <span>
#include <vector>

#include "base/context.hpp"
#include "data/examples.hpp"

namespace sapwood {

class Targets {
 public:
  // `classes` is 0 for regression. The values are borrowed.
  Targets(Context& context, RawTargets raw, size_t rows, size_t classes);

  size_t rows() const { return values_.size(); }
  std::span<const double> values() const { return values_; }

  // Empty if all are 1. A mean below 1 is raised to 1, so that normalised weights still outweigh
  // the regularisation.
  std::span<const float> weights() const { return weights_; }
  double weight(size_t row) const { return weights_.empty() ? 1.0 : weights_[row]; }

  // These four cover all workers.
  bool weighted() const { return weighted_; }
  int64_t total_rows() const { return total_rows_; }
  double total_weight() const { return total_weight_; }
  double largest_weight() const { return largest_weight_; }

  // The number of rows that workers of lower rank hold.
  RowId first_row() const { return first_row_; }

 private:
  void take_weights(Context& context, std::span<const double> raw);

  std::span<const double> values_;
  std::vector<float> weights_;
  bool weighted_ = false;
  int64_t total_rows_ = 0;
  RowId first_row_ = 0;
  double total_weight_ = 0;
  double largest_weight_ = 1;
};

}  // namespace sapwood
