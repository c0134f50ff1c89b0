// Weighted statistics of one output's targets minus their offsets, from which base scores are
// found. Each covers all workers, and is the same however the rows are divided among threads and
// workers.
#pragma once

#include "base/fixed_sum.hpp"
#include "base/quantiles.hpp"
#include "learn/targets.hpp"

namespace sapwood {

// The weighted mean of term(row).
template <class Term>
double weighted_mean(Context& context, const Targets& targets, const Term& term) {
  const auto weighted = [&](size_t row) { return term(row) * targets.weight(row); };
  return fixed_sum(context, targets.rows(), weighted) / targets.total_weight();
}

class Residuals {
 public:
  Residuals(Context& context, const Targets& targets, size_t output)
      : context_(context), targets_(targets), y_(targets.of(output)), output_(output) {}

  double target(size_t row) const { return y_[row]; }
  double offset(size_t row) const { return targets_.offset(output_, row); }
  double operator()(size_t row) const { return target(row) - offset(row); }

  template <class Term>
  double mean_of(const Term& term) const {
    return weighted_mean(context_, targets_, term);
  }

  template <class Term>
  double quantile_of(double level, const Term& term) const {
    return quantiles(context_, y_.size(), 1, level, targets_.largest_weight(),
                     [&](Range rows, GroupedValue* out) {
                       for (size_t row = rows.begin; row < rows.end; ++row)
                         *out++ = {term(row), targets_.weight(row), 0};
                     })[0];
  }

 private:
  Context& context_;
  const Targets& targets_;
  std::span<const double> y_;
  size_t output_;
};

}  // namespace sapwood
