// Exact weighted quantiles, which depend neither on the order of the values nor on how they are
// divided among threads and workers.
//
// The method is radix selection: each quantile's sort key is found a digit at a time, from integer
// histograms that are allreduced.
#pragma once

#include <bit>
#include <cmath>
#include <span>
#include <vector>

#include "base/context.hpp"
#include "base/radix_sort.hpp"

namespace sapwood {

struct GroupedValue {
  double value;
  double weight;  // 0 leaves it out
  uint32_t group;
};

// Turns the weights of `count` values into positive integers, whose sum has `sum_bits` bits. By
// default it is exact in a double.
class IntegerWeights {
 public:
  IntegerWeights(uint64_t count, double largest_weight, int sum_bits = 52)
      : scale_(
            power_of_two(sum_bits - int(std::bit_width(count)) - exponent_above(largest_weight))) {}

  SAPWOOD_INLINE int64_t operator()(double weight) const {
    return larger<int64_t>(static_cast<int64_t>(weight * scale_), 1);
  }

 private:
  double scale_;
};

// One digit of a sort key.
struct KeyDigit {
  int shift, bits;

  SAPWOOD_INLINE uint32_t values() const { return 1u << bits; }
  SAPWOOD_INLINE uint64_t higher_digits() const { return ~uint64_t{0} << shift << bits; }
  SAPWOOD_INLINE uint32_t of(uint64_t key) const {
    return static_cast<uint32_t>(key >> shift) & (values() - 1);
  }
};

// The state of one group's selection, whose steps the CPU and the GPU share.
struct RadixSelection {
  uint64_t prefix = 0;  // the digits found so far
  int64_t wanted = 0;   // the weight still to pass, among the values with that prefix

  SAPWOOD_INLINE bool matches(uint64_t key, KeyDigit next) const {
    return (key & next.higher_digits()) == prefix;
  }

  // `weights` is the histogram of the digit, over the keys that match.
  SAPWOOD_INLINE void advance(KeyDigit digit, const int64_t* weights, double share) {
    if (digit.higher_digits() == 0) {
      int64_t whole = 0;
      for (uint32_t i = 0; i < digit.values(); ++i) whole += weights[i];
      // The margin keeps rounding error from making 0.3 of 10 into 4.
      wanted = static_cast<int64_t>(std::ceil(static_cast<double>(whole) * share * (1 - 0x1p-50)));
    }
    uint64_t value = 0;
    while (weights[value] < wanted) wanted -= weights[value++];
    prefix |= value << digit.shift;
  }

  double quantile() const { return wanted > 0 ? from_order_key(prefix) : 0; }
};

// For each group, the smallest value that has `share` of the group's weight at or below it, over
// all workers; 0 for an empty group. `items(range, out)` writes a range of the `count` values.
std::vector<double> quantiles(Context& context, size_t count, size_t groups, double share,
                              double largest_weight, FunctionRef<void(Range, GroupedValue*)> items);

}  // namespace sapwood
