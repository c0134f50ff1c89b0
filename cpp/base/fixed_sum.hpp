// Reproducible sums of doubles, which depend neither on the order of the terms nor on how they are
// divided among threads and workers.
//
// Terms are added as integers, truncated 62 bits below the largest term's leading bit.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/context.hpp"
#include "base/maths.hpp"

namespace sapwood {

inline constexpr size_t kTermsPerTask = 1 << 14;

// The arithmetic of one sum, which the CPU and the GPU share. The terms' high and low halves are
// summed separately, so that kMaxRows of them fit in 64 bits.
class FixedPoint {
 public:
  struct Halves {
    int64_t high, low;
  };

  // `largest` is the greatest magnitude of a term, and is finite.
  SAPWOOD_INLINE explicit FixedPoint(double largest)
      : scale_(power_of_two(62 - exponent_above(largest))) {}

  SAPWOOD_INLINE Halves split(double term) const {
    const auto fixed = static_cast<int64_t>(term * scale_);
    return {fixed >> 32, fixed & 0xffffffff};
  }

  SAPWOOD_INLINE double join(Halves sums) const {
    return static_cast<double>((Int128{sums.high} << 32) + sums.low) / scale_;
  }

 private:
  double scale_;
};

// The largest |term(i)| over all workers. A NaN counts as larger than anything.
template <class Term>
double largest_magnitude(Context& context, size_t count, const Term& term) {
  std::vector<int64_t> largest(context.threads());  // non-negative doubles order as their bits do
  context.parallel_for(ceil_div(count, kTermsPerTask), count, [&](size_t task, size_t thread) {
    const Range terms = run(task, kTermsPerTask, count);
    int64_t bits = largest[thread];
    for (size_t i = terms.begin; i < terms.end; ++i) {
      bits = std::max(bits, bits_as<int64_t>(magnitude(static_cast<double>(term(i)))));
    }
    largest[thread] = bits;
  });
  int64_t bits = *std::max_element(largest.begin(), largest.end());
  context.communicator().allreduce_max({&bits, 1});
  return bits_as<double>(bits);
}

// For each group g below `groups`, the sum of term(i) over the i with group(i) == g, over all
// workers. A term that is not finite makes every sum infinite.
template <class Term, class Group>
std::vector<double> fixed_sums(Context& context, size_t count, const Term& term, size_t groups,
                               const Group& group) {
  const double largest = largest_magnitude(context, count, term);
  if (!std::isfinite(largest)) return std::vector(groups, kInfinity);
  const FixedPoint fixed(largest);
  const size_t stride = 2 * groups + 8;  // padded against false sharing
  std::vector<int64_t> halves(context.threads() * stride);
  context.parallel_for(ceil_div(count, kTermsPerTask), count, [&](size_t task, size_t thread) {
    const Range terms = run(task, kTermsPerTask, count);
    int64_t* own = &halves[thread * stride];
    for (size_t i = terms.begin; i < terms.end; ++i) {
      const auto [high, low] = fixed.split(static_cast<double>(term(i)));
      own[2 * group(i)] += high;
      own[2 * group(i) + 1] += low;
    }
  });
  for (size_t i = stride; i < halves.size(); ++i) halves[i % stride] += halves[i];
  context.communicator().allreduce_sum({halves.data(), 2 * groups});

  std::vector<double> sums(groups);
  for (size_t g = 0; g < groups; ++g) sums[g] = fixed.join({halves[2 * g], halves[2 * g + 1]});
  return sums;
}

template <class Term>
double fixed_sum(Context& context, size_t count, const Term& term) {
  return fixed_sums(context, count, term, 1, [](size_t) { return size_t{0}; })[0];
}

}  // namespace sapwood
