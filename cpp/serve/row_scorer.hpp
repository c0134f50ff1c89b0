// Predictions for one row at a time, with no allocation and no lock. They equal Predictor's, bit
// for bit, unless parts have different origins for a column and a value is over 2^53 from one. One
// scorer may serve any number of threads at once.
#pragma once

#include <memory>

#include "model/model.hpp"
#include "serve/predictor.hpp"
#include "table/cell_reader.hpp"

namespace sapwood {

class RowScorer {
 public:
  explicit RowScorer(FrozenModel model);
  ~RowScorer();

  const Model& model() const { return *model_; }
  const CellReader& cells() const { return cells_; }

  // How many doubles a call works in.
  size_t room() const;

  // `room` starts with a value from cells() for each column, and those are left as they are. `out`
  // gets as many numbers as Predictor::width says. A sum of trees may be given an offset for each
  // raw score.
  void score(double* room, Output output, double* out, const double* offsets = nullptr) const;

 private:
  class Plan;

  FrozenModel model_;
  Schema schema_of_parts_;
  CellReader cells_;
  std::unique_ptr<const Plan> plan_;
};

}  // namespace sapwood
