// Finds each value's bin among sorted cut points, for training and prediction on the CPU.
//
// The cuts' range is divided into equal-width buckets. The bucket is monotone in the value, so only
// the cuts in a value's own bucket need comparing, by a short binary search.
#pragma once

#include <span>
#include <vector>

#include "base/types.hpp"

namespace sapwood {

class CutSearch {
 public:
  static constexpr size_t kMaxCuts = 254;  // for one-byte ranks

  CutSearch() : CutSearch(std::span<const double>()) {}
  explicit CutSearch(std::span<const double> cuts);  // fewer than 65,535

  // ranks[i] is 0 if values[i] is NaN, and otherwise 1 more than the number of cuts below it.
  void rank(std::span<const double> values, uint8_t* ranks) const;
  void rank(std::span<const double> values, uint16_t* ranks) const;

 private:
  int32_t bucket_of(double value) const;
  template <size_t Lanes, class Rank>
  void rank_lanes(const double* values, const int32_t* buckets, Rank* ranks) const;
  template <class Rank>
  void rank_all(std::span<const double> values, Rank* ranks) const;

  double low_ = 0, scale_ = 0, last_bucket_ = 0;
  size_t first_step_ = 0;
  std::vector<uint16_t> cuts_before_;  // by bucket
  std::vector<double> padded_;
};

}  // namespace sapwood
