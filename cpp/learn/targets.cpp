#include "learn/targets.hpp"

#include <cmath>

#include "base/error.hpp"
#include "base/fixed_sum.hpp"
#include "learn/residuals.hpp"

namespace sapwood {

Targets::Targets(Context& context, RawTargets raw, size_t rows, Goal goal, RowExtras extras)
    : rows_(rows), count_(goal.targets), values_(raw.values), offsets_(extras.offsets) {
  check_targets(context, raw, rows, std::vector(goal.targets, goal.classes));
  if (extras.queries.size() != (goal.ranks ? rows : 0))
    fail("the queries do not match the table's ", rows, " rows.");
  related_folds_ = std::move(extras.folds);
  if (count_ > 1) {
    by_target_.resize(values_.size());
    for (size_t i = 0; i < values_.size(); ++i)
      by_target_[i % count_ * rows + i / count_] = values_[i];
    values_ = by_target_;
  }
  Communicator& workers = context.communicator();
  const Communicator::Prefix place = workers.exclusive_scan(rows);
  total_rows_ = static_cast<int64_t>(place.all);
  if (total_rows_ == 0 || total_rows_ > static_cast<int64_t>(kMaxRows)) {
    fail("there are ", total_rows_, " rows, and there must be from 1 to ", kMaxRows, ".");
  }
  first_row_ = static_cast<RowId>(place.before);
  total_weight_ = static_cast<double>(total_rows_);
  has_offsets_ = workers.allreduce_sum(!offsets_.empty()) > 0;
  take_weights(context, raw.weights);
  if (goal.ranks) queries_ = Queries(workers, extras.queries, first_row_, values_, weights_);
}

double Targets::variance(Context& context, size_t output) const {
  while (variances_.size() <= output) {
    const auto y = of(variances_.size());
    const double mean = weighted_mean(context, *this, [&](size_t row) { return y[row]; });
    variances_.push_back(weighted_mean(
        context, *this, [&](size_t row) { return (y[row] - mean) * (y[row] - mean); }));
  }
  return variances_[output];
}

void Targets::take_weights(Context& context, std::span<const double> raw) {
  const auto given = [&](size_t row) { return raw[row]; };
  const double largest = largest_magnitude(context, raw.size(), given);
  if (largest == 0) return;  // no worker has weights
  // Equal weights of 1 or less all become 1, and are then the same as none.
  const auto shortfall = [&](size_t row) { return largest - raw[row]; };
  if (largest_magnitude(context, raw.size(), shortfall) == 0 && largest <= 1) return;

  const auto relative = [&](size_t row) { return raw[row] / largest; };
  const double mean = fixed_sum(context, raw.size(), relative) / static_cast<double>(total_rows_);
  const bool raised = mean * largest < 1;
  weighted_ = true;
  weights_.resize(raw.size());
  context.for_each_run(raw.size(), kTermsPerTask, 2, [&](Range some, size_t) {
    for (size_t row = some.begin; row < some.end; ++row)
      weights_[row] = static_cast<float>(raised ? relative(row) / mean : raw[row]);
  });
  const auto kept = [&](size_t row) { return weights_[row]; };
  total_weight_ = fixed_sum(context, raw.size(), kept);
  largest_weight_ = largest_magnitude(context, raw.size(), kept);
}

}  // namespace sapwood
