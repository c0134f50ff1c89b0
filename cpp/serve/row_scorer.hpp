// Single-row prediction, with no allocation and no lock. The results equal Predictor's bit for bit,
// unless parts have different origins for a column and a value is over 2^53 from one of them. One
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

  // The number of doubles of scratch space that a call needs.
  size_t scratch_size() const;

  // What cells().text gives, which is how text must be read. Free text is tokenized here, and what
  // the model needs of it is left in `scratch` until that column is next read.
  std::optional<double> read_text(double* scratch, FeatureId column, std::string_view text) const;

  // `scratch` starts with one value from cells() for each column; these are not modified. `out`
  // gets Predictor::width values. A sum of trees may be given an offset for each raw score.
  void score(double* scratch, Output output, double* out, const double* offsets = nullptr) const;

 private:
  class Plan;

  FrozenModel model_;
  Schema schema_of_parts_;
  CellReader cells_;
  std::unique_ptr<const Plan> plan_;
};

}  // namespace sapwood
