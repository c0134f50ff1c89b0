#include "train/hold_out.hpp"

#include "base/error.hpp"
#include "base/portions.hpp"
#include "base/radix_sort.hpp"

namespace sapwood::train {

// Each stratum holds out the rows with the lowest draws. The first draw that it keeps is found a
// digit at a time, from counts that workers can add.
RowMask choose_hold_out(Communicator& workers, std::span<const double> targets, size_t classes,
                        double fraction, uint64_t seed) {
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
  RowMask held(targets.size());
  for (size_t row = 0; row < targets.size(); ++row) held[row] = draw(row) < limits[stratum(row)];
  return held;
}

RowMask choose_hold_out(Communicator& workers, const TrainingSet& set, const RowMask& rows,
                        double fraction, uint64_t seed) {
  RowMask marks;
  if (set.queries) {
    // A query may span workers, so each of them makes the whole choice.
    const SharedArray<uint32_t> own = select(*set.queries, rows);
    std::vector<int64_t> ids(own.begin(), own.end());
    keep_distinct(ids);
    ids = workers.allgather(ids);
    keep_distinct(ids);
    SingleWorker single;
    const RowMask held =
        choose_hold_out(single, std::vector<double>(ids.size()), 0, fraction, seed);
    for (const int64_t id : own)
      marks.push_back(held[size_t(std::ranges::lower_bound(ids, id) - ids.begin())]);
  } else {
    const Target& first = set.targets[0];
    const size_t strata = set.targets.size() == 1 ? first.classes.labels.size() : 0;
    marks = choose_hold_out(workers, select(first.values, rows), strata, fraction, seed);
  }
  RowMask held(set.rows());
  for (size_t row = 0, next = 0; row < held.size(); ++row)
    held[row] = selects(rows, row) && marks[next++];
  return held;
}

}  // namespace sapwood::train
