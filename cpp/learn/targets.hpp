// A table's validated targets, weights, offsets and queries, as boosting reads them.
#pragma once

#include <span>
#include <vector>

#include "base/context.hpp"
#include "data/examples.hpp"
#include "learn/queries.hpp"

namespace sapwood {

enum class RowSet { kTraining, kValidation };

// The kind of prediction: regression, classification or ranking, and of how many targets.
struct Goal {
  size_t classes = 0;  // of each target; 0 for numbers
  size_t targets = 1;
  bool ranks = false;
};

// Folds for target statistics that keep related rows together: whole groups, or periods of time.
struct RelatedFolds {
  std::vector<uint8_t> of_row = {};
  size_t count = 0;          // or 0 if the rows are independent
  size_t largest_group = 1;  // the most rows that a group or a period has
};

// Optional per-row inputs, besides targets and weights.
struct RowExtras {
  std::span<const double> offsets = {};    // by output and row: added to the raw scores
  std::span<const uint32_t> queries = {};  // rows that share a number are ranked together
  RelatedFolds folds = {};
};

class Targets {
 public:
  // The spans are borrowed.
  Targets(Context& context, RawTargets raw, size_t rows, Goal goal, RowExtras extras = {});
  Targets(const Targets&) = delete;

  size_t rows() const { return rows_; }
  size_t count() const { return count_; }

  // By target and then row.
  std::span<const double> values() const { return values_; }

  // of(output) is the targets that the output learns. A single target serves every output.
  size_t stride() const { return count_ > 1 ? rows_ : 0; }
  std::span<const double> of(size_t output) const {
    return values_.subspan(output * stride(), rows_);
  }

  std::span<const double> offsets() const { return offsets_; }
  double offset(size_t output, size_t row) const {
    return offsets_.empty() ? 0 : offsets_[output * rows_ + row];
  }

  const Queries& queries() const { return queries_; }
  const RelatedFolds& related_folds() const { return related_folds_; }

  // Empty if all are 1. Weights whose mean is below 1 are scaled to a mean of 1, so that the
  // regularisation does not swamp normalised weights.
  std::span<const float> weights() const { return weights_; }
  double weight(size_t row) const { return weights_.empty() ? 1.0 : weights_[row]; }

  // These five cover all workers.
  bool weighted() const { return weighted_; }
  bool has_offsets() const { return has_offsets_; }
  int64_t total_rows() const { return total_rows_; }
  double total_weight() const { return total_weight_; }
  double largest_weight() const { return largest_weight_; }

  // The weighted variance of of(output), over all workers. It is computed when first asked for.
  double variance(Context& context, size_t output) const;

  // The number of rows that workers of lower rank hold.
  RowId first_row() const { return first_row_; }

 private:
  void take_weights(Context& context, std::span<const double> raw);

  size_t rows_, count_;
  std::span<const double> values_, offsets_;
  std::vector<double> by_target_;
  Queries queries_;
  RelatedFolds related_folds_;
  std::vector<float> weights_;
  bool weighted_ = false, has_offsets_ = false;
  int64_t total_rows_ = 0;
  RowId first_row_ = 0;
  double total_weight_ = 0;
  double largest_weight_ = 1;
  mutable std::vector<double> variances_;  // by output
};

}  // namespace sapwood
