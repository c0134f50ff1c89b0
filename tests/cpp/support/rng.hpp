// Seeded test data. It shares no code with the core's generator, and is the same on any platform.
#pragma once

#include "base/types.hpp"

namespace sapwood::test {

class Rng {
 public:
  explicit Rng(uint64_t seed) : state_(seed) {}

  uint64_t bits() {
    const uint64_t high = half();
    return high << 32 | half();
  }
  size_t below(size_t limit) { return half() % limit; }
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(bits() % static_cast<uint64_t>(high - low + 1));
  }
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  bool chance(double probability) { return uniform() < probability; }

  // Mean 0 and variance 1.
  double bell() { return 2 * (uniform() + uniform() + uniform()) - 3; }

 private:
  static uint64_t step(uint64_t state) { return state * 6364136223846793005 + 1442695040888963407; }
  uint32_t half() { return static_cast<uint32_t>((state_ = step(state_)) >> 32); }

  uint64_t state_;
};

}  // namespace sapwood::test
