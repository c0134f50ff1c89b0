// The forests of one layer of a deep forest, or of one window size of a scanner. They are random
// and completely random by turns.
#pragma once

#include "train/ensemble_hold_out.hpp"
#include "train/ensembles.hpp"

namespace sapwood::train {

class ForestLayer {
 public:
  // Reads "n_forests", "n_estimators", "cv", "max_depth" and "random_state".
  ForestLayer(ParameterReader& in, int64_t default_forests, int64_t default_trees);

  size_t size() const { return forests_; }

  // Gives every forest a further setting of an ensemble's.
  void set(const std::string& name, Value value) { shared_[name] = std::move(value); }

  // Each forest of each layer has a seed of its own.
  ensemble::Settings forest(size_t layer, size_t index, bool classifies) const;

 private:
  size_t forests_;
  Parameters shared_;
};

// Grows one of a layer's forests. If `class_vectors` is not null, it gets each row's from trees
// that saw no related row, as `out_of_bag_scores` lays them out.
Model grow_layer_forest(Context& context, const Job& job, const Problem& problem,
                        ensemble::Settings settings, const EnsembleHoldOut& hold_out,
                        Progress& progress, std::vector<double>* class_vectors);

// The name of each output of a forest with these classes.
std::vector<std::string> output_names(std::span<const Classes> classes);

// A row-major matrix of float or double, which must outlive it.
template <class Real>
class MatrixSource final : public TableSource {
 public:
  MatrixSource(const std::vector<Real>& values, size_t rows) : values_(values), rows_(rows) {}

  size_t rows() const override { return rows_; }

  void scan(Range columns, FunctionRef<void(const TableView&)> visit) override {
    const auto stride = static_cast<ptrdiff_t>(values_.size() / rows_ * sizeof(Real));
    TableView view{rows_, {}};
    for (size_t id = columns.begin; id < columns.end; ++id) {
      view.columns.push_back({sizeof(Real) == 4 ? ValueType::kFloat32 : ValueType::kFloat64,
                              {reinterpret_cast<const char*>(&values_[id]), stride}});
    }
    visit(view);
  }

 private:
  const std::vector<Real>& values_;
  size_t rows_;
};

// Copies a row-major matrix into a wider one, from column `first` on.
template <class Real>
void copy_columns(std::span<const double> from, size_t rows, size_t first, std::vector<Real>& to) {
  const size_t width = from.size() / rows, stride = to.size() / rows;
  for (size_t row = 0; row < rows; ++row) {
    for (size_t k = 0; k < width; ++k) to[row * stride + first + k] = Real(from[row * width + k]);
  }
}

}  // namespace sapwood::train
