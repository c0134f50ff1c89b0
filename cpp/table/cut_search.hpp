// Turns values into ranks among sorted cuts. The host both trains and predicts with this.
//
// The cuts' range is divided into even buckets. A value's bucket never falls as the value rises, so
// the cuts in other buckets need no comparison, and a short binary search settles the rest.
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
