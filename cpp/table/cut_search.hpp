// Turns values into ranks among sorted cuts. The host both trains and predicts with this.
#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "base/types.hpp"

namespace sapwood {

class CutSearch {
 public:
  static constexpr size_t kMaxCuts = 254;  // for one-byte ranks

  CutSearch() : CutSearch(std::span<const double>()) {}
  explicit CutSearch(std::span<const double> cuts)
      : padded_(std::bit_ceil(cuts.size() + 1), kInfinity) {
    std::copy(cuts.begin(), cuts.end(), padded_.begin());
  }

  // ranks[i] is 0 if values[i] is NaN, and otherwise 1 more than the number of cuts below it.
  template <class Rank>
  void rank(std::span<const double> values, Rank* ranks) const {
    size_t done = 0;
    for (; done + kLanes <= values.size(); done += kLanes) {
      rank_lanes<kLanes>(&values[done], ranks + done);
    }
    for (; done < values.size(); ++done) rank_lanes<1>(&values[done], ranks + done);
  }

 private:
  // One binary search waits on each load in turn, so several run side by side.
  static constexpr size_t kLanes = 8;

  template <size_t Lanes, class Rank>
  void rank_lanes(const double* values, Rank* ranks) const {
    size_t below[Lanes] = {};
    for (size_t step = padded_.size() / 2; step > 0; step /= 2) {
      const double* probes = padded_.data() + step - 1;
#pragma GCC unroll 8
      for (size_t lane = 0; lane < Lanes; ++lane) {
        below[lane] += step & -static_cast<size_t>(probes[below[lane]] < values[lane]);
      }
    }
#pragma GCC unroll 8
    for (size_t lane = 0; lane < Lanes; ++lane) {
      ranks[lane] = values[lane] == values[lane] ? static_cast<Rank>(below[lane] + 1) : 0;
    }
  }

  std::vector<double> padded_;
};

}  // namespace sapwood
