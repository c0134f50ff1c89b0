#include "train/hold_out.hpp"

#include "base/error.hpp"
#include "base/find_first.hpp"
#include "base/portions.hpp"
#include "base/radix_sort.hpp"

namespace sapwood::train {
namespace {

// Counts all the workers' rows by group(row). A row whose group is not below `groups` is left out.
template <class Group>
std::vector<int64_t> count_by(Context& context, size_t rows, size_t groups, const Group& group) {
  const size_t stride = groups + 8;  // padded against false sharing
  const size_t parts = std::clamp<size_t>(rows / stride / 16, 1, context.threads());
  std::vector<int64_t> counts(parts * stride);
  context.parallel_for(parts, rows * 2, [&](size_t part, size_t) {
    const Range some = piece({0, rows}, part, parts);
    for (size_t row = some.begin; row < some.end; ++row) {
      if (const size_t own = group(row); own < groups) ++counts[part * stride + own];
    }
  });
  for (size_t i = stride; i < counts.size(); ++i) counts[i % stride] += counts[i];
  counts.resize(groups);
  context.communicator().allreduce_sum(counts);
  return counts;
}

}  // namespace

// Each stratum holds out the rows with the lowest draws. The first draw that it keeps is found a
// digit at a time, from counts that threads and workers can add.
RowMask choose_hold_out(Context& context, std::span<const double> targets, size_t classes,
                        double fraction, uint64_t seed) {
  const size_t rows = targets.size();
  const auto stratum = [&](size_t row) { return classes == 0 ? 0 : size_t(targets[row]); };
  std::vector<int64_t> wanted(std::max<size_t>(classes, 1));
  if (find_first(context, rows, [&](size_t row) { return stratum(row) >= wanted.size(); }) < rows)
    fail("a row's class is not among the ", classes, " classes.");
  wanted = count_by(context, rows, wanted.size(), stratum);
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
  const size_t first_row = context.communicator().exclusive_scan(rows).before;
  const auto draw = [&](size_t row) -> uint64_t { return key.draw(RowId(first_row + row)); };
  constexpr size_t kDigits = 256;
  std::vector<uint64_t> limits(wanted.size());
  for (int shift = 24; shift >= 0; shift -= 8) {
    const size_t groups = wanted.size() * kDigits;
    const std::vector<int64_t> counts = count_by(context, rows, groups, [&](size_t row) {
      const uint64_t digits = draw(row) >> shift;
      const size_t own = stratum(row);
      return digits / kDigits == limits[own] ? own * kDigits + digits % kDigits : groups;
    });
    for (size_t k = 0; k < wanted.size(); ++k) {
      const int64_t* own = &counts[k * kDigits];
      size_t digit = 0;
      while (digit + 1 < kDigits && own[digit] <= wanted[k]) wanted[k] -= own[digit++];
      limits[k] = limits[k] * kDigits + digit;
    }
  }
  RowMask held(rows);
  context.for_each_run(rows, 1 << 16, 2, [&](Range some, size_t) {
    for (size_t row = some.begin; row < some.end; ++row)
      held[row] = draw(row) < limits[stratum(row)];
  });
  return held;
}

RowMask choose_hold_out(Context& context, const TrainingSet& set, const RowMask& rows,
                        double fraction, uint64_t seed) {
  RowMask marks;
  if (set.queries) {
    // A query may span workers, so each of them makes the whole choice.
    const SharedArray<uint32_t> own = select(*set.queries, rows);
    std::vector<int64_t> ids(own.begin(), own.end());
    keep_distinct(ids);
    ids = context.communicator().allgather(ids);
    keep_distinct(ids);
    Context single({});
    const RowMask held =
        choose_hold_out(single, std::vector<double>(ids.size()), 0, fraction, seed);
    for (const int64_t id : own)
      marks.push_back(held[size_t(std::ranges::lower_bound(ids, id) - ids.begin())]);
  } else {
    const Target& first = set.targets[0];
    const size_t strata = set.targets.size() == 1 ? first.classes.labels.size() : 0;
    marks = choose_hold_out(context, select(first.values, rows), strata, fraction, seed);
  }
  if (rows.empty()) return marks;
  RowMask held(set.rows());
  for (size_t row = 0, next = 0; row < held.size(); ++row) held[row] = rows[row] && marks[next++];
  return held;
}

}  // namespace sapwood::train
