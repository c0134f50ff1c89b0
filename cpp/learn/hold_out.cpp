#include "learn/hold_out.hpp"

#include "base/error.hpp"
#include "base/portions.hpp"

namespace sapwood {

// Each stratum holds out the rows with the lowest draws. The first draw that it keeps is found a
// digit at a time, from counts that workers can add.
std::vector<uint8_t> choose_hold_out(Communicator& workers, std::span<const double> targets,
                                     size_t classes, double fraction, uint64_t seed) {
  const auto stratum = [&](size_t row) { return classes == 0 ? 0 : size_t(targets[row]); };
  std::vector<int64_t> wanted(std::max<size_t>(classes, 1));
  for (size_t row = 0; row < targets.size(); ++row) ++wanted.at(stratum(row));
  workers.allreduce_sum(wanted);
  size_t seen = 0, taken = 0;
  for (int64_t& count : wanted) {
    if (count == 0) continue;
    seen += static_cast<size_t>(count);
    count = std::min(static_cast<int64_t>(share_of(seen, fraction) - taken), count - 1);
    taken += static_cast<size_t>(count);
  }
  if (taken == 0) {
    fail("early stopping needs rows to hold out, and ", seen,
         " rows leave none. Pass X_val and y_val, or set early_stopping=False.");
  }

  const RandomKey key = random_key(seed, Purpose::kHoldOut);
  const size_t first_row = workers.exclusive_scan(targets.size()).before;
  const auto draw = [&](size_t row) -> uint64_t { return key.draw(RowId(first_row + row)); };
  constexpr size_t kDigits = 256;
  std::vector<uint64_t> limits(wanted.size());
  for (int shift = 24; shift >= 0; shift -= 8) {
    std::vector<int64_t> counts(wanted.size() * kDigits);
    for (size_t row = 0; row < targets.size(); ++row) {
      if (draw(row) >> shift >> 8 == limits[stratum(row)])
        ++counts[stratum(row) * kDigits + (draw(row) >> shift) % kDigits];
    }
    workers.allreduce_sum(counts);
    for (size_t k = 0; k < wanted.size(); ++k) {
      const int64_t* own = &counts[k * kDigits];
      size_t digit = 0;
      while (digit + 1 < kDigits && own[digit] <= wanted[k]) wanted[k] -= own[digit++];
      limits[k] = limits[k] * kDigits + digit;
    }
  }
  std::vector<uint8_t> held(targets.size());
  for (size_t row = 0; row < targets.size(); ++row) held[row] = draw(row) < limits[stratum(row)];
  return held;
}

}  // namespace sapwood
