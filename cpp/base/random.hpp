// Counter-based random numbers. A draw depends only on its key and its index, never on what was
// drawn before, so any thread, device or worker can make any draw.
#pragma once

#include "base/types.hpp"

namespace sapwood {

// These values are part of what a seed means: add to the list, and never renumber it.
enum class Purpose : uint64_t {
  kCutSample = 1,
  kRowSample = 2,
  kFeatureSample = 3,
  kRounding = 4,
  kHoldOut = 5,
  kFolds = 6,
  kRandomSplit = 7,
  kMemberSeed = 8,
  kBag = 9,
  kWindowSample = 10,
  kPermutation = 11,
  kLevelSample = 12,
  kNodeSample = 13,
  kDropout = 14,
  kPairs = 15,
  kSplitNoise = 16,
  kStatisticFolds = 17,
  kStatisticPairs = 18,
  kGroupFolds = 19,
  kCountFolds = 20,
  kRelatedRows = 21,
  kText = 22,
  kIntervalScale = 23,
  kLeakCheck = 24,
  kProjection = 25,
};

// A bijection that spreads every input bit over the output (the SplitMix64 finaliser).
SAPWOOD_INLINE uint64_t mix(uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

struct RandomKey {
  uint64_t state = 0;

  // 32 uniform bits for one row or feature. Narrow multiplies keep this cheap in vectors.
  SAPWOOD_INLINE uint32_t draw(uint32_t index) const {
    uint32_t x = index * 0x9e3779b1u + static_cast<uint32_t>(state);
    x = (x ^ x >> 16) * 0x85ebca6bu + static_cast<uint32_t>(state >> 32);
    x = (x ^ x >> 13) * 0xc2b2ae35u;
    return x ^ x >> 16;
  }

  // A number below `count`.
  SAPWOOD_INLINE uint32_t draw_below(uint32_t index, size_t count) const {
    return static_cast<uint32_t>(draw(index) * uint64_t{count} >> 32);
  }
};

// `step` is the round or the tree that the draws belong to.
inline RandomKey random_key(uint64_t seed, Purpose purpose, uint64_t step = 0) {
  return {mix(mix(mix(seed + 0x9e3779b97f4a7c15) + static_cast<uint64_t>(purpose)) + step)};
}

// Row subsampling: keeps each row with a fixed probability or, if `factors` is set (GOSS and MVS),
// the rows whose factor is not 0.
struct RowSample {
  RandomKey key;
  uint32_t last_kept = ~uint32_t{0};  // the largest draw that keeps a row
  const float* factors = nullptr;     // from row `first` on: 1 / P(kept), or 0 if dropped
  RowId first = 0;

  SAPWOOD_INLINE bool keeps_all() const { return last_kept == ~uint32_t{0} && !factors; }
  SAPWOOD_INLINE bool draws(RowId row) const { return key.draw(row) <= last_kept; }
  SAPWOOD_INLINE bool keeps(RowId row) const { return factors ? factor(row) != 0 : draws(row); }
  SAPWOOD_INLINE float factor(RowId row) const { return factors ? factors[row - first] : 1; }
};

inline RowSample row_sample(RandomKey key, double fraction) {
  return {key, fraction >= 1 ? ~uint32_t{0} : static_cast<uint32_t>(fraction * 0x1p32)};
}

}  // namespace sapwood
